//go:build !linux

package cluster

import "syscall"

// childAttributes leaves a child in our process group: with no parent-death
// signal, the terminal's Ctrl-C is what keeps it from being left behind.
func childAttributes() *syscall.SysProcAttr { return nil }
