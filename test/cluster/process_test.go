package cluster

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func TestAProcessThatExitsAtStartIsReportedWithItsLog(t *testing.T) {
	c := &Cluster{Dir: t.TempDir()}
	defer c.Halt()
	neverReady := func(context.Context) error { return errors.New("not yet") }
	err := c.newProcess("broken", "sh", []string{"-c", "echo no such flag; exit 3"}, neverReady).Start(t.Context())
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "no such flag") {
		t.Errorf("want the status and the log, got %v", err)
	}
}

func TestHaltEndsAFrozenProcessThatWasRestarted(t *testing.T) {
	c := &Cluster{Dir: t.TempDir()}
	defer c.Halt()
	p := c.newProcess("sleeper", "sleep", []string{"600"}, func(context.Context) error { return nil })
	if err := p.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	first := p.PID()
	if err := p.Restart(t.Context()); err != nil || p.PID() == first || p.PID() == 0 {
		t.Fatalf("the restart of process %d gave %d and %v", first, p.PID(), err)
	}
	p.Freeze()
	c.Halt()
	if p.Running() {
		t.Error("the process outlived the cluster")
	}
}
