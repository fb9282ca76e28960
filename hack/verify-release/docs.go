package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	word     = regexp.MustCompile(`[\w./-]*\w`)
	codeSpan = regexp.MustCompile("(?s)```.*?```|`[^`]+`")
	// labelKey also matches annotations, and no API version.
	labelKey   = regexp.MustCompile(`scalebridge\.dev/[a-z][a-z-]*[a-z]\b`)
	metricName = regexp.MustCompile(`\bscalebridge_\w*[a-z]\b`)
	// metricTable is the heading of a column of names that share a prefix.
	metricTable = regexp.MustCompile("^Metric `(\\w+_)`$")
	codeTable   = regexp.MustCompile("^Code$")
)

// markdown is the text of one or more pages.
type markdown string

// readUserDocs leaves out the pages for those who change the project.
func readUserDocs(root string) (markdown, error) {
	pages, _ := filepath.Glob(filepath.Join(root, "docs", "*.md")) // The pattern is well formed.
	pages = slices.DeleteFunc(pages, func(page string) bool { return filepath.Base(page) == "architecture.md" })
	var all strings.Builder
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		content, err := os.ReadFile(page)
		if err != nil {
			return "", err
		}
		all.WriteString(string(content) + "\n")
	}
	return markdown(all.String()), nil
}

// readChangelog returns nothing for a tree that has none.
func readChangelog(root string) (markdown, error) {
	content, err := os.ReadFile(filepath.Join(root, "CHANGELOG.md"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return markdown(content), err
}

// names returns the words that are set as code.
func (m markdown) names() sets.Set[string] {
	found := sets.New[string]()
	for _, span := range codeSpan.FindAllString(string(m), -1) {
		found.Insert(word.FindAllString(strings.ReplaceAll(span, "[]", ""), -1)...)
	}
	return found
}

func (m markdown) labels() sets.Set[string] {
	return sets.New(labelKey.FindAllString(string(m), -1)...)
}

func (m markdown) codes() sets.Set[string] { return m.firstColumns(codeTable) }

func (m markdown) metrics() sets.Set[string] {
	return m.firstColumns(metricTable).Insert(metricName.FindAllString(string(m), -1)...)
}

// firstColumns returns the names in each first column whose heading matches, behind what that match has captured.
func (m markdown) firstColumns(heading *regexp.Regexp) sets.Set[string] {
	found := sets.New[string]()
	var match []string
	for line := range strings.Lines(string(m)) {
		row, inTable := strings.CutPrefix(line, "|")
		cell, _, _ := strings.Cut(row, "|")
		switch {
		case !inTable:
			match = nil
		case match == nil:
			match = heading.FindStringSubmatch(strings.TrimSpace(cell))
		default:
			for name := range markdown(cell).names() {
				found.Insert(strings.Join(match[1:], "") + name)
			}
		}
	}
	return found
}

// since returns a changelog's newest section, unless the earlier changelog has that version too.
func (m markdown) since(earlier markdown) markdown {
	_, sections, _ := strings.Cut("\n"+string(m), "\n## ")
	newest, _, _ := strings.Cut(sections, "\n## ")
	if heading, _, _ := strings.Cut(newest, "\n"); strings.Contains(string(earlier), "## "+heading+"\n") {
		return ""
	}
	return markdown(newest)
}
