//go:build !linux

package apiserver

func unmapProgram() {}
