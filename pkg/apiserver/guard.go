package apiserver

func wireGuard(*wiring) error { return nil }
