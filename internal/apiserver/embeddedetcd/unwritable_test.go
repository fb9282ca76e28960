//go:build linux

package embeddedetcd

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAnUnwritableStoreNamesTheCure(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		// Root can write anything.
		again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
		again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65532, Gid: 65532}}
		again.Dir, again.Env = "/", append(os.Environ(), "TMPDIR=/tmp")
		if output, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	volume := t.TempDir()
	config := Config{Dir: filepath.Join(volume, "etcd")}
	expectCure := func(what string, err error) {
		t.Helper()
		if want := fmt.Sprintf("`chown -R %d:%d`", os.Geteuid(), os.Getegid()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want the advice %s", what, err, want)
		}
	}
	start := func() error {
		s, err := Start(t.Context(), config)
		if err == nil {
			s.Close()
		}
		return err
	}
	withMode := func(path string, mode os.FileMode, check func()) {
		t.Helper()
		must(t, os.Chmod(path, mode))
		check()
		must(t, exec.CommandContext(t.Context(), "chmod", "-R", "u+rwX", volume).Run())
	}

	withMode(volume, 0o555, func() {
		expectCure("a start on a new volume", start())
		_, err := Restore(config.Dir, strings.NewReader(""))
		expectCure("a restore to a new volume", err)
	})
	with(t, config, func(s *Server) { put(t, s, "kept") })
	withMode(config.Dir, 0o555, func() {
		_, err := Restore(config.Dir, strings.NewReader(""))
		expectCure("a restore over a store", err)
	})

	var paths []string
	must(t, filepath.WalkDir(config.Dir, func(path string, _ os.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	for _, path := range paths {
		for _, mode := range []os.FileMode{0, 0o555} {
			withMode(path, mode, func() {
				expectCure(fmt.Sprintf("a start with %s at mode %o", path, mode), start())
				expectCure(fmt.Sprintf("a snapshot with %s at mode %o", path, mode), Snapshot(t.Context(), config.Dir, io.Discard))
			})
		}
	}

	// What else is on the volume does not matter.
	must(t, os.Mkdir(filepath.Join(config.Dir, "lost+found"), 0))
	with(t, config, func(s *Server) { expectValue(t, s.Client, "kept") })
}
