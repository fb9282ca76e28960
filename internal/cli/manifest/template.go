package manifest

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

var (
	// action is one of Go's or Jinja's. OpenShift's ${{PARAMETER}} is not.
	action = regexp.MustCompile(`(^|[^$])\{[{%]`)
	// bareAction stands where YAML expects a key or a value.
	bareAction = regexp.MustCompile(`(?m)^[ \t]*(- +)*([\w./-]+: +)?\{[{%]`)
)

// LoadSources is Load for a repository, in which some files are templates. Those have Template set.
// One that is named and is no YAML is an error still, if whole says that the caller needs its documents.
func LoadSources(paths []string, recursive, whole bool, stdin io.Reader) ([]*File, error) {
	return load(paths, recursive, stdin, func(name string, data []byte, named bool) (*File, error) {
		file, err := Parse(name, data)
		template := templateSign(name, data, file, err)
		switch {
		case template == nil, err != nil && named && whole:
			return file, err
		case !named || err != nil:
			file = &File{Name: name}
		}
		file.Template = template
		return file, nil
	})
}

func templateSign(name string, data []byte, file *File, parseErr error) *Error {
	if chart := chartOf(name); chart != "" {
		return &Error{File: name, Line: 1, Cause: "it is part of the Helm chart " + chart}
	}
	const cause = "it is a template"
	if fault, broken := errors.AsType[*Error](parseErr); broken {
		lines := splitLines(string(data))
		if failsAtAction := fault.Line <= len(lines) && action.MatchString(lines[fault.Line-1]); failsAtAction || bareAction.Match(data) {
			return &Error{File: name, Line: fault.Line, Cause: cause + ", or else " + fault.Cause}
		}
		return nil
	}
	for _, document := range file.Documents {
		if key := (Node{document, mapAsKey(document.Top().node)}); key.node != nil {
			return &Error{File: name, Line: key.Line(), Cause: cause}
		}
	}
	// Braces in other strings are often meant for a program in the pod.
	for _, object := range file.Objects() {
		if action.MatchString(object.Name()) {
			return &Error{File: name, Line: object.Get("metadata", "name").Line(), Cause: cause}
		}
	}
	return nil
}

// mapAsKey finds what YAML makes of {{ .Values.name }}.
func mapAsKey(node *yaml.Node) *yaml.Node {
	if node == nil {
		return nil
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.MappingNode {
			return child
		}
		if key := mapAsKey(child); key != nil {
			return key
		}
	}
	return nil
}

// chartOf returns the chart whose values or templates a file holds, or "".
func chartOf(name string) string {
	if _, err := os.Stat(name); err != nil {
		return ""
	}
	own, _ := filepath.Abs(filepath.Dir(name)) // Without a working directory, the file would not have been read.
	for dir, below := own, ""; dir != below; dir, below = filepath.Dir(dir), dir {
		isRendered := dir == own || slices.Contains([]string{"templates", "ci"}, filepath.Base(below))
		if _, err := os.Stat(filepath.Join(dir, "Chart.yaml")); err == nil && isRendered {
			return filepath.Base(dir)
		}
	}
	return ""
}
