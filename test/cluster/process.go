package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

// A Process is a child that can be killed, frozen and started again.
type Process struct {
	// Path and Args take effect at the next start.
	Path string
	Args []string
	// LogFile collects the output of every run.
	LogFile string

	ready func(context.Context) error

	mu  sync.Mutex
	run *run
}

// A run is one life of a Process.
type run struct {
	process *os.Process
	done    chan struct{}
	err     error // valid once done is closed
}

func (c *Cluster) newProcess(name, path string, args []string, ready func(context.Context) error) *Process {
	p := &Process{Path: path, Args: args, LogFile: filepath.Join(c.Dir, name+".log"), ready: ready}
	c.onStop(p.Kill)
	return p
}

// Start starts the process unless it is running, and waits until it is ready.
// If it exits first, the error has the end of its log.
func (p *Process) Start(ctx context.Context) error {
	if err := p.Launch(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := p.current()
	go func() {
		select {
		case <-r.done:
			cancel()
		case <-ctx.Done():
		}
	}()
	err := Poll(ctx, p.ready)
	if err == nil {
		return nil
	}
	if !p.Running() {
		err = errors.Join(errors.New("it exited"), r.err)
	}
	return fmt.Errorf("%s is not ready: %w\n%s ends with:\n%s", filepath.Base(p.Path), err, p.LogFile, p.LogTail(15))
}

// Launch starts the process unless it is running, and does not wait.
func (p *Process) Launch() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run.alive() {
		return nil
	}
	log, err := os.OpenFile(p.LogFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.Path, p.Args...) // No context: it outlives this call.
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, childAttributes()

	r := &run{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, so that
		// thread has to live as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			r.err = cmd.Wait()
			close(r.done)
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	r.process, p.run = cmd.Process, r
	return nil
}

// Restart kills the process and starts it again.
func (p *Process) Restart(ctx context.Context) error {
	p.Kill()
	return p.Start(ctx)
}

// Kill sends SIGKILL and waits until the process is gone.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	_ = p.Wait(context.Background()) // It can only say that the process was killed.
}

// Terminate sends SIGTERM and returns as Wait does.
func (p *Process) Terminate(ctx context.Context) error {
	p.signal(syscall.SIGTERM)
	return p.Wait(ctx)
}

// Wait waits for the process to exit, and returns nil if its status was 0.
func (p *Process) Wait(ctx context.Context) error {
	r := p.current()
	if r == nil {
		return nil
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Freeze stops the process with its connections open, like a hung machine.
func (p *Process) Freeze() { p.signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.signal(syscall.SIGCONT) }

// Running reports whether the process exists, frozen or not.
func (p *Process) Running() bool { return p.current().alive() }

// PID returns the id of the running process, or 0.
func (p *Process) PID() int {
	if r := p.current(); r.alive() {
		return r.process.Pid
	}
	return 0
}

// LogTail returns the last lines of the log.
func (p *Process) LogTail(lines int) string {
	log, err := os.ReadFile(p.LogFile)
	if err != nil {
		return err.Error()
	}
	all := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

func (p *Process) signal(s syscall.Signal) {
	if r := p.current(); r != nil {
		_ = r.process.Signal(s) // It fails only for a process that has exited.
	}
}

func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.run
}

func (r *run) alive() bool {
	if r == nil {
		return false
	}
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}
