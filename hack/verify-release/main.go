// Command verify-release fails if a storage fixture has changed, or if the working tree lacks
// something that a released commit's user docs show, and CHANGELOG.md does not name it under the
// coming version. Run it at the repository's root:
//
//	go run ./hack/verify-release COMMIT
package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

func main() {
	if err := verify(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func verify(args []string) error {
	if len(args) != 1 {
		return errors.New("name the released commit")
	}
	commit := args[0]
	source, err := os.MkdirTemp("", "scalebridge-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	if err := extract(".", commit, source); err != nil {
		return err
	}
	if changed, err := changedFixtures(".", commit); err != nil {
		return err
	} else if len(changed) > 0 {
		return fmt.Errorf("a storage fixture is never rewritten; migrate what it holds, and bring it back:\n  %s", strings.Join(changed, "\n  "))
	}
	// The programs stay, so that the next run links only what has changed.
	bin, err := filepath.Abs("bin/verify-release")
	if err != nil {
		return err
	}
	var released, current *surface
	var both errgroup.Group
	both.Go(func() (err error) { released, err = read(source, filepath.Join(bin, "released")); return err })
	both.Go(func() (err error) { current, err = read(".", filepath.Join(bin, "current")); return err })
	if err := both.Wait(); err != nil {
		return err
	}
	if broken := breaks(released, current); len(broken) > 0 {
		return fmt.Errorf("this breaks users of the release %.7s; put each back or, if they gain by it, name it as `code` in CHANGELOG.md under the coming version, with the upgrade step:\n  %s",
			commit, strings.Join(broken, "\n  "))
	}
	fmt.Printf("Nothing that the release %.7s documents is gone unannounced: %s.\n", commit, released)
	return nil
}

// extract writes the files of a commit into dir.
func extract(repository, commit, dir string) error {
	if _, err := output(repository, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		return fmt.Errorf("the released commit is not in this clone; if the clone is shallow, run `git fetch --unshallow`: %w", err)
	}
	archive := filepath.Join(dir, "source.tar")
	if _, err := output(repository, "git", "archive", "--output", archive, commit); err != nil {
		return err
	}
	_, err := output(dir, "tar", "-xf", archive)
	return err
}

// output runs a program in dir. An error holds what the program wrote to standard error.
func output(dir, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(stdout), nil
}
