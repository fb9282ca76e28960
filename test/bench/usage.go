package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"scalebridge.dev/scalebridge/test/cluster"
)

// procField returns the value of a "Name: value" line in a file of /proc.
func procField(path, name string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(content)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

func processorName() string {
	name, err := procField("/proc/cpuinfo", "model name")
	if err != nil {
		return "unknown model"
	}
	return name
}

// memory is a process's resident memory, in MiB.
type memory struct {
	resident, peak float64
	// anonymous leaves out what is mapped from files: the binary, and the store.
	anonymous float64
}

func memoryOf(p *cluster.Process) (m memory, err error) {
	for name, mib := range map[string]*float64{"VmRSS": &m.resident, "VmHWM": &m.peak, "RssAnon": &m.anonymous} {
		value, err := procField(fmt.Sprintf("/proc/%d/status", p.PID()), name)
		if err != nil {
			return m, err
		}
		kib, err := strconv.ParseFloat(strings.TrimSuffix(value, " kB"), 64)
		if err != nil {
			return m, err
		}
		*mib = kib / 1024
	}
	return m, nil
}

// cpuTime returns the user and system time that a process has had.
func cpuTime(p *cluster.Process) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
	if err != nil {
		return 0, err
	}
	// The fields are counted from the end of the program's name, which may hold spaces.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system int64
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	const tick = 10 * time.Millisecond
	return time.Duration(user+system) * tick, err
}

// settle waits until the server has no work left over, so that what one
// measurement caused is not charged to the next.
func (e *testbed) settle(ctx context.Context) error {
	const window, quiet = 200 * time.Millisecond, 10 * time.Millisecond
	for {
		before, err := cpuTime(e.Server.Process)
		if err != nil {
			return err
		}
		if err := sleep(ctx, window); err != nil {
			return fmt.Errorf("the server never came to rest: %w", err)
		}
		if after, err := cpuTime(e.Server.Process); err != nil || after-before <= quiet {
			return err
		}
	}
}

// profile returns one of the server's /debug/pprof endpoints.
func (e *testbed) profile(ctx context.Context, endpoint string) ([]byte, error) {
	direct, err := e.Server.Direct(ctx)
	if err != nil {
		return nil, err
	}
	return direct.Kube.Discovery().RESTClient().Get().RequestURI("/debug/pprof/" + endpoint).DoRaw(ctx)
}

func (e *testbed) saveProfile(ctx context.Context, endpoint, file string) error {
	profile, err := e.profile(ctx, endpoint)
	if err != nil {
		return fmt.Errorf("fetching the profile: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o750); err != nil {
		return err
	}
	progress("saving %s", file)
	return os.WriteFile(file, profile, 0o600)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
