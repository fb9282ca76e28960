// Package manual tests the project's Markdown files. It starts no control plane.
package manual

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan  = regexp.MustCompile("`[^`]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	// punctuation is what GitHub leaves out of a heading's anchor.
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	checkout := os.DirFS("../..")
	pages := pagesOf(t, checkout)
	if !slices.Contains(pages, "README.md") {
		t.Fatalf("README.md is not among the pages %q", pages)
	}
	for _, page := range pages {
		for _, target := range brokenLinks(t, checkout, page) {
			t.Errorf("%s links to %s, and there is no such file or heading", page, target)
		}
	}
}

func TestOnlyBrokenLinksAreReported(t *testing.T) {
	tests := map[string]struct {
		text string
		want []string
	}{
		"a file, a folder and an image": {text: "[a](b.md) [b](../docs/) ![c](../c.svg)"},
		"another site":                  {text: "[a](https://example.com/gone.md#gone)"},
		"a heading with punctuation":    {text: "[a](b.md#2-whats---new)"},
		"a repeated heading":            {text: "[a](b.md#again) [b](b.md#again-1) [c](b.md#again-2)", want: []string{"b.md#again-2"}},
		"a heading of the same page":    {text: "# Here\n[a](#here) [b](#again)", want: []string{"#again"}},
		"a missing file":                {text: "[`a`](gone.md) [b](c.svg \"title\")", want: []string{"gone.md", "c.svg"}},
		"a file outside the checkout":   {text: "[a](../../c.svg)", want: []string{"../../c.svg"}},
		"a comment in code":             {text: "[a](b.md#comment)", want: []string{"b.md#comment"}},
		"a link in code":                {text: "`[a](gone.md)`\n```\n[b](gone.md)\n```\n"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			files := fstest.MapFS{
				"c.svg":     {},
				"docs/a.md": {Data: []byte(test.text)},
				"docs/b.md": {Data: []byte("# 2. What's `--new`?\n## Again\n```sh\n# comment\n```\n## Again\n")},
			}
			if diff := cmp.Diff(test.want, brokenLinks(t, files, "docs/a.md")); diff != "" {
				t.Errorf("broken links (-want +got):\n%s", diff)
			}
		})
	}
}

// pagesOf leaves out what is built, and the input of other tests.
func pagesOf(t *testing.T, files fs.FS) (pages []string) {
	t.Helper()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "testdata"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			pages = append(pages, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func brokenLinks(t *testing.T, files fs.FS, page string) (broken []string) {
	t.Helper()
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(proseOf(t, files, page), ""), -1) {
		if target, err := url.Parse(match[1]); err != nil || !target.IsAbs() && !resolves(t, files, page, target) {
			broken = append(broken, match[1])
		}
	}
	return broken
}

func resolves(t *testing.T, files fs.FS, page string, target *url.URL) bool {
	t.Helper()
	if target.Path != "" {
		page = path.Join(path.Dir(page), target.Path)
	}
	if _, err := fs.Stat(files, page); err != nil {
		return false
	}
	return target.Fragment == "" || slices.Contains(anchorsOf(proseOf(t, files, page)), target.Fragment)
}

// proseOf returns a page without its blocks of code, whose comments look like headings.
func proseOf(t *testing.T, files fs.FS, page string) string {
	t.Helper()
	content, err := fs.ReadFile(files, page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(content), "")
}

// anchorsOf names the headings as GitHub does, which numbers those that repeat.
func anchorsOf(prose string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(prose, -1) {
		anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if earlier := seen[anchor]; earlier > 0 {
			anchors = append(anchors, fmt.Sprintf("%s-%d", anchor, earlier))
		} else {
			anchors = append(anchors, anchor)
		}
		seen[anchor]++
	}
	return anchors
}
