package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// fixtureDirs hold what each release stored.
var fixtureDirs = []string{"test/fault/testdata/stored", "test/fault/testdata/stored-in-host"}

// changedFixtures compares each fixture with the released commit's. A release's own may be recorded
// after that commit, and is then compared with the commit that added it.
func changedFixtures(repository, released string) (changed []string, err error) {
	additions, err := output(repository, "git", slices.Concat([]string{"rev-list", "--reverse", released + "..HEAD", "--"}, fixtureDirs)...)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, commit := range append([]string{released}, strings.Fields(additions)...) {
		files, err := output(repository, "git", slices.Concat([]string{"ls-tree", "-r", "--name-only", commit, "--"}, fixtureDirs)...)
		if err != nil {
			return nil, err
		}
		for _, file := range strings.Fields(files) {
			if seen[file] {
				continue
			}
			seen[file] = true
			frozen, err := output(repository, "git", "cat-file", "blob", commit+":"+file)
			if err != nil {
				return nil, err
			}
			if now, err := os.ReadFile(filepath.Join(repository, file)); err != nil || string(now) != frozen {
				changed = append(changed, fmt.Sprintf("git checkout %.12s -- %s", commit, file))
			}
		}
	}
	return changed, nil
}
