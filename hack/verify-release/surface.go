package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"k8s.io/apimachinery/pkg/util/sets"
)

const fixturesDir = "test/fault/testdata/stored"

// surface is what one tree offers to other programs.
type surface struct {
	module *apidiff.Module
	// bin holds the tree's programs.
	bin      string
	commands sets.Set[usage]
	// names holds the rest, by sort.
	names map[string]sets.Set[string]
}

// read derives the surface of the tree at root, and builds its programs into bin.
func read(root, bin string) (*surface, error) {
	module, err := goAPI(root)
	if err != nil {
		return nil, err
	}
	commands, commandsErr := commandLines(root, bin)
	values, valuesErr := chartValues(root)
	codes, codesErr := findingCodes(root)
	stored, storedErr := fixtures(root)
	return &surface{module: module, bin: bin, commands: commands, names: map[string]sets.Set[string]{
		"API field":       apiFields(module),
		"chart value":     values,
		"finding code":    codes,
		"storage fixture": stored,
	}}, errors.Join(commandsErr, valuesErr, codesErr, storedErr)
}

func (s *surface) String() string {
	counts := []string{fmt.Sprintf("Go packages %d", len(s.module.Packages)), fmt.Sprintf("commands and flags %d", len(s.commands))}
	for _, sort := range slices.Sorted(maps.Keys(s.names)) {
		counts = append(counts, fmt.Sprintf("%ss %d", sort, len(s.names[sort])))
	}
	return strings.Join(counts, ", ")
}

// breaks names all that worked with released and does not with current.
func breaks(released, current *surface) []string {
	broken := goBreaks(released.module, current.module)
	for u := range released.commands.Difference(current.commands) {
		if !current.commands.Has(usage{command: u.command}) {
			broken = append(broken, fmt.Sprintf("command %s: removed", u.command))
		} else if !accepts(current.bin, u) {
			broken = append(broken, fmt.Sprintf("flag %s of %s: removed", u.flag, u.command))
		}
	}
	for sort, names := range released.names {
		if len(names) == 0 {
			broken = append(broken, fmt.Sprintf("no %s was found in the release, so this check is blind to them", sort))
		}
		for name := range names.Difference(current.names[sort]) {
			broken = append(broken, fmt.Sprintf("%s %s: removed", sort, name))
		}
	}
	slices.Sort(broken)
	return slices.Compact(broken)
}

// fixtures names each by its content too, so that to change one is to remove it.
func fixtures(root string) (sets.Set[string], error) {
	found, tree := sets.New[string](), os.DirFS(root)
	return found, fs.WalkDir(tree, fixturesDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		found.Insert(fmt.Sprintf("%s with the SHA-256 %x", path, sha256.Sum256(content)))
		return err
	})
}
