package cluster

import "syscall"

// childAttributes makes a child die with this process, and keeps the terminal's
// Ctrl-C away from it so that Stop decides the order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
