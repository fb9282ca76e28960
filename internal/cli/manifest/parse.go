package manifest

import (
	"errors"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	documentMarker = regexp.MustCompile(`^---(\s|$)`)
	bareMarker     = regexp.MustCompile(`^---\s*(\s#.*\s*)?$`)
	yamlErrorStart = regexp.MustCompile(`^yaml: (line \d+: )?`)
	preambleLine   = regexp.MustCompile(`^(%|\s*(#|$))`)
)

// maxNodes bounds what aliases can expand to. The API server stores nothing near this size.
const maxNodes = 2_000_000

// parseDocuments cuts the text at its "---" lines, which YAML allows nowhere inside a document,
// and parses each part on its own, so that each can be written back on its own.
func parseDocuments(text string, namedJSON bool) ([]*Document, *Error) {
	var documents []*Document
	lines := splitLines(text)
	for start := 0; start < len(lines); {
		end := start + 1
		for end < len(lines) && !documentMarker.MatchString(lines[end]) {
			end++
		}
		parsed, fault := parsePart(lines[start:end], start+1, namedJSON)
		if fault != nil {
			return nil, fault
		}
		documents, start = append(documents, parsed...), end
	}
	return documents, nil
}

func parsePart(lines []string, line int, namedJSON bool) ([]*Document, *Error) {
	document := &Document{line: line}
	if bareMarker.MatchString(lines[0]) {
		document.marker, lines = lines[0], lines[1:]
		document.line++
	}
	document.text = strings.Join(lines, "")
	if onlyPreamble(lines) {
		return []*Document{document}, nil
	}

	var jsonFault *Error
	if start := strings.TrimSpace(document.text); start[0] == '{' || start[0] == '[' {
		var values []*Document
		if values, jsonFault = parseJSON(document.text, document.line); jsonFault == nil {
			values[0].marker = document.marker
			return values, nil
		}
	}
	// What is no JSON may yet be YAML in flow style.
	root, err := parseYAML(document.text)
	switch {
	case jsonFault != nil && (err != nil || namedJSON):
		return nil, jsonFault
	case err != nil:
		faulty := faultyLine(lines, err)
		return nil, &Error{Line: document.line + faulty, Cause: explainYAMLError(err, strings.Join(lines[:faulty+1], ""))}
	}
	budget := maxNodes
	if document.root = resolve(root, false, 0, &budget); budget < 0 {
		return nil, &Error{Line: document.line, Cause: "the document's aliases refer to themselves or expand without measure"}
	}
	if top := document.Top(); top.node != nil && top.node.Kind == yaml.ScalarNode && top.Exists() {
		return nil, &Error{Line: top.Line(), Cause: "this is plain text, not an object with apiVersion and kind"}
	}
	return []*Document{document}, nil
}

func onlyPreamble(lines []string) bool {
	for _, line := range lines {
		if !preambleLine.MatchString(line) && strings.TrimSpace(line) != "..." && strings.TrimSpace(line) != "" {
			return false
		}
	}
	return true
}

func parseYAML(text string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root, next yaml.Node
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// The parser stops at the end of a value, and would let whatever follows it pass unseen.
	if err := decoder.Decode(&next); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &root, nil
}

// faultyLine returns the index of the first line at which the parser fails as it does on the whole.
// Its own message names the start of the enclosing block, or no line at all.
func faultyLine(lines []string, whole error) int {
	return sort.Search(len(lines)-1, func(i int) bool {
		_, err := parseYAML(strings.Join(lines[:i+1], ""))
		return err != nil && err.Error() == whole.Error()
	})
}

// yamlHints name the usual reasons for the parser's messages, by what the text up to the fault holds.
var yamlHints = []struct {
	sign *regexp.Regexp
	hint string
}{
	{regexp.MustCompile("(?m)^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`(?m)^ *\t.*\s*\z`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(?m)(^ *|:)\x{a0}`), "replace the no-break spaces with spaces"},
	{regexp.MustCompile(`(?m)^\s*//`), "neither YAML nor JSON has // comments"},
	{regexp.MustCompile(`(?m)^[^$\n]*\{\{`), "if this is a Helm template, render it first with helm template"},
}

func explainYAMLError(err error, upToFault string) string {
	cause := "invalid YAML: " + yamlErrorStart.ReplaceAllString(err.Error(), "")
	for _, h := range yamlHints {
		if h.sign.MatchString(upToFault) {
			return cause + "; " + h.hint
		}
	}
	return cause
}

// resolve returns a copy of node in which aliases and merge keys are written out, so that an edit
// changes one place only. What the text shares between places loses its column: it cannot be
// edited in the text.
func resolve(node *yaml.Node, shared bool, depth int, budget *int) *yaml.Node {
	if *budget--; *budget < 0 || depth > 1000 {
		*budget = -1
		return &yaml.Node{}
	}
	if node.Kind == yaml.AliasNode {
		return resolve(node.Alias, true, depth+1, budget)
	}
	resolved := *node
	if shared = shared || node.Anchor != ""; shared {
		resolved.Anchor, resolved.Column = "", 0
	}
	resolved.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		resolved.Content[i] = resolve(child, shared, depth+1, budget)
	}
	if resolved.Kind == yaml.MappingNode {
		resolved.Content = applyMergeKeys(resolved.Content)
	}
	return &resolved
}

func applyMergeKeys(pairs []*yaml.Node) []*yaml.Node {
	taken := map[string]bool{}
	for i := 0; i < len(pairs); i += 2 {
		taken[pairs[i].Value] = true
	}
	merged := make([]*yaml.Node, 0, len(pairs))
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i].Tag != "!!merge" {
			merged = append(merged, pairs[i], pairs[i+1])
			continue
		}
		sources := []*yaml.Node{pairs[i+1]}
		if pairs[i+1].Kind == yaml.SequenceNode {
			sources = pairs[i+1].Content
		}
		for _, source := range sources {
			for j := 0; source.Kind == yaml.MappingNode && j < len(source.Content); j += 2 {
				if key := source.Content[j]; !taken[key.Value] {
					taken[key.Value] = true
					merged = append(merged, key, source.Content[j+1])
				}
			}
		}
	}
	return merged
}
