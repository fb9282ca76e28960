package apiserver

func wireScaleGroups(*wiring) error { return nil }
