package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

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

// tick is the unit of the times in /proc.
const tick = 10 * time.Millisecond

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
	return time.Duration(user+system) * tick, err
}

// cpuUsage is the CPU time of all of Scalebridge's servers, and of kube-apiserver.
type cpuUsage struct{ server, host time.Duration }

func (e *testbed) cpuUsage() (usage cpuUsage, err error) {
	for _, server := range e.Servers {
		used, err := cpuTime(server.Process)
		if err != nil {
			return usage, err
		}
		usage.server += used
	}
	usage.host, err = cpuTime(e.APIServer)
	return usage, err
}

func (u cpuUsage) since(before cpuUsage) cpuUsage {
	return cpuUsage{u.server - before.server, u.host - before.host}
}

// largestServer returns the memory of the server that has most.
func (e *testbed) largestServer() (largest memory, _ error) {
	for _, server := range e.Servers {
		m, err := memoryOf(server.Process)
		if err != nil {
			return m, err
		}
		if m.resident > largest.resident {
			largest = m
		}
	}
	return largest, nil
}

// settle waits until the server has no work left over, so that what one
// measurement caused is not charged to the next.
func (e *testbed) settle(ctx context.Context) error {
	const window, quiet = 200 * time.Millisecond, tick
	for {
		before, err := e.cpuUsage()
		if err != nil {
			return err
		}
		if err := sleep(ctx, window); err != nil {
			return fmt.Errorf("the server never came to rest: %w", err)
		}
		if after, err := e.cpuUsage(); err != nil || after.since(before).server <= quiet*time.Duration(len(e.Servers)) {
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
	return save(file, profile)
}

// saveCPUProfiles profiles the server and kube-apiserver at once, into two files whose names begin with prefix.
func (e *testbed) saveCPUProfiles(ctx context.Context, seconds int, prefix string) error {
	endpoint := fmt.Sprintf("profile?seconds=%d", seconds)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return e.saveProfile(ctx, endpoint, prefix+".cpu.pprof") })
	group.Go(func() error {
		profile, err := e.Kube.Discovery().RESTClient().Get().RequestURI("/debug/pprof/" + endpoint).DoRaw(ctx)
		if err != nil {
			return fmt.Errorf("fetching the host's profile: %w", err)
		}
		return save(prefix+".host.cpu.pprof", profile)
	})
	return group.Wait()
}

func save(file string, profile []byte) error {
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
