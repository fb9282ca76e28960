package apiserver

func wireScaleTargets(*wiring) error { return nil }
