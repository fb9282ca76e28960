package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"k8s.io/apimachinery/pkg/util/sets"
)

// surface is what one tree offers to other programs.
type surface struct {
	module *apidiff.Module
	// bin holds the tree's programs.
	bin      string
	commands sets.Set[usage]
	// offers has the rest, by sort.
	offers          map[string]offer
	docs, changelog markdown
}

// offer is the names of one sort.
type offer struct {
	documented sets.Set[string]
	works      func(name string) bool
}

// promised leaves out what the docs name only as an example, or as another project's.
func (o offer) promised() []string {
	return slices.DeleteFunc(sets.List(o.documented), func(name string) bool { return !o.works(name) })
}

// read derives the surface of the tree at root, and builds its programs into bin.
func read(root, bin string) (*surface, error) {
	module, moduleErr := goAPI(root)
	commands, commandsErr := commandLines(root, bin)
	accepted, listed, valuesErr := chartValues(root)
	text, sourceErr := readSource(root)
	docs, docsErr := readUserDocs(root)
	changelog, changelogErr := readChangelog(root)
	if err := errors.Join(moduleErr, commandsErr, valuesErr, sourceErr, docsErr, changelogErr); err != nil {
		return nil, fmt.Errorf("reading the %s tree: %w", filepath.Base(bin), err)
	}
	// kubectl explain documents every field.
	fields := apiFields(module)
	return &surface{module: module, bin: bin, commands: commands, docs: docs, changelog: changelog, offers: map[string]offer{
		"API field":    {fields, fields.Has},
		"chart value":  {listed, accepted.Has},
		"finding code": {docs.codes(), text.hasCode},
		"label":        {docs.labels(), text.hasLabel},
		"metric":       {docs.metrics(), text.hasMetric},
	}}, nil
}

// promisedCommands returns the commands and flags whose names the docs show.
func (s *surface) promisedCommands() []usage {
	names := s.docs.names()
	return slices.DeleteFunc(s.commands.UnsortedList(), func(u usage) bool {
		return !names.HasAll(strings.Fields(u.command + " " + u.flag)[1:]...)
	})
}

func (s *surface) String() string {
	counts := []string{fmt.Sprintf("Go packages %d", len(s.module.Packages)), fmt.Sprintf("commands and flags %d", len(s.promisedCommands()))}
	for _, sort := range slices.Sorted(maps.Keys(s.offers)) {
		counts = append(counts, fmt.Sprintf("%ss %d", sort, len(s.offers[sort].promised())))
	}
	return strings.Join(counts, ", ")
}

// breakage is something that has stopped working.
type breakage struct {
	what string
	// A changelog names it by all of names, or else by goName, in any case and after any dot.
	names  []string
	goName string
}

func (b breakage) namedIn(names sets.Set[string]) bool {
	if b.goName == "" {
		return len(b.names) > 0 && names.HasAll(b.names...)
	}
	return slices.ContainsFunc(names.UnsortedList(), func(name string) bool {
		return strings.EqualFold(name[strings.LastIndexAny(name, "./")+1:], b.goName)
	})
}

// breaks lists what the release has promised, and current neither does nor names in its changelog.
func breaks(released, current *surface) []string {
	broken := slices.Concat(goBreaks(released.module, current.module), commandBreaks(released, current))
	for sort, offered := range released.offers {
		promised := offered.promised()
		if len(promised) == 0 {
			broken = append(broken, breakage{what: fmt.Sprintf("no %s was found in the release, so this check is blind to them", sort)})
		}
		gone := slices.DeleteFunc(promised, current.offers[sort].works)
		for _, name := range gone {
			partOfAnother := slices.ContainsFunc(gone, func(other string) bool {
				return strings.HasPrefix(name, other+".") || strings.HasPrefix(name, other+"=")
			})
			if !partOfAnother {
				broken = append(broken, breakage{what: fmt.Sprintf("%s %s: removed", sort, name), names: spelling(name)})
			}
		}
	}

	announced := current.changelog.since(released.changelog).names()
	var unannounced []string
	for _, b := range broken {
		if !b.namedIn(announced) {
			unannounced = append(unannounced, b.what)
		}
	}
	slices.Sort(unannounced)
	return slices.Compact(unannounced)
}

// spelling returns the words by which a user knows a name: a field's path without its kind, or a value and its choice.
func spelling(name string) []string {
	if _, field, isField := strings.Cut(name, " "); isField {
		_, name, _ = strings.Cut(field, ".")
	}
	return word.FindAllString(name, -1)
}

func commandBreaks(released, current *surface) (broken []breakage) {
	for _, u := range released.promisedCommands() {
		switch words := strings.Fields(u.command); {
		case current.commands.Has(u):
		case !current.commands.Has(usage{command: u.command}):
			broken = append(broken, breakage{what: fmt.Sprintf("command %s: removed", u.command), names: words[len(words)-1:]})
		case !accepts(current.bin, u):
			broken = append(broken, breakage{what: fmt.Sprintf("flag %s of %s: removed", u.flag, u.command), names: []string{u.flag}})
		}
	}
	return broken
}
