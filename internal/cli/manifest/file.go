// Package manifest reads Kubernetes manifests as people save them, and writes them back with as
// little changed as it can: a document that nobody edited keeps every byte.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// File is one parsed file.
type File struct {
	// Name is the file's path, or "<stdin>".
	Name string
	// Documents cover the whole text, so some hold only comments or nothing.
	Documents []*Document
	// Template says why the file is another tool's input, which only that tool can read. LoadSources sets it.
	Template *Error

	encoding encoding.Encoding
}

// Error is a fault at a line of a file.
type Error struct {
	File  string
	Line  int
	Cause string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

// Load reads files, directories and standard input. Its error names every file that is broken.
func Load(paths []string, recursive bool, stdin io.Reader) ([]*File, error) {
	return load(paths, recursive, stdin, func(name string, data []byte, _ bool) (*File, error) { return Parse(name, data) })
}

// load tells parse whether a file was named, or found in a directory.
func load(paths []string, recursive bool, stdin io.Reader, parse func(name string, data []byte, named bool) (*File, error)) ([]*File, error) {
	var files []*File
	var errs []error
	seen := map[string]bool{}
	for _, path := range paths {
		names, err := expand(path, recursive)
		errs = append(errs, err)
		for _, name := range names {
			if seen[filepath.Clean(name)] {
				continue
			}
			seen[filepath.Clean(name)] = true
			var file *File
			shown, data, err := read(name, stdin)
			if err == nil {
				file, err = parse(shown, data, name == path)
			}
			files, errs = append(files, file), append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return files, nil
}

func expand(path string, recursive bool) ([]string, error) {
	if path == Stdin {
		return []string{path}, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil // Reading the file reports the error.
	}
	var names []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (!recursive || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case entry.IsDir() || strings.HasPrefix(entry.Name(), "."):
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))), entry.Name() == "Kustomization":
			names = append(names, filepath.Join(path, name))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the directory %s: %w", path, err)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("the directory %s holds no .yaml, .yml or .json file", path)
	}
	return names, nil
}

func read(name string, stdin io.Reader) (shown string, data []byte, err error) {
	if name != Stdin {
		data, err = os.ReadFile(name)
		return name, data, err
	}
	if data, err = io.ReadAll(stdin); err != nil {
		return "", nil, fmt.Errorf("reading standard input: %w", err)
	}
	return "<stdin>", data, nil
}

// Parse reads YAML documents or JSON values, in UTF-8, UTF-16 or UTF-32.
func Parse(name string, data []byte) (*File, error) {
	file := &File{Name: name, encoding: detectEncoding(data)}
	text, fault := decode(data, file.encoding)
	if fault == nil {
		file.Documents, fault = parseDocuments(text, strings.EqualFold(filepath.Ext(name), ".json"))
	}
	if fault != nil {
		fault.File = name
		return nil, fault
	}
	for _, document := range file.Documents {
		document.file = file
	}
	return file, nil
}

// Objects returns the objects of all documents.
func (f *File) Objects() []Object {
	var objects []Object
	for _, document := range f.Documents {
		objects = append(objects, document.objects()...)
	}
	return objects
}

// Changed reports whether any document was edited.
func (f *File) Changed() bool {
	return slices.ContainsFunc(f.Documents, (*Document).changed)
}

// Text returns the file with its edits, in UTF-8.
func (f *File) Text() (string, error) {
	var text strings.Builder
	for _, document := range f.Documents {
		rendered, err := document.render()
		if err != nil {
			return "", &Error{File: f.Name, Line: document.line, Cause: err.Error()}
		}
		text.WriteString(rendered)
	}
	return text.String(), nil
}

// Save replaces the file in one step, keeping its encoding and permissions.
func (f *File) Save() error {
	text, err := f.Text()
	if err != nil {
		return err
	}
	data, err := f.encoding.NewEncoder().Bytes([]byte(text))
	if err != nil {
		return fmt.Errorf("encoding %s: %w", f.Name, err)
	}
	path, err := filepath.EvalSymlinks(f.Name)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".migrate-*")
	if err != nil {
		return fmt.Errorf("saving %s: %w", f.Name, err)
	}
	_, err = temporary.Write(data)
	if err = errors.Join(err, temporary.Chmod(info.Mode().Perm()), temporary.Close()); err == nil {
		err = os.Rename(temporary.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("saving %s: %w", f.Name, errors.Join(err, os.Remove(temporary.Name())))
	}
	return nil
}

// Join returns the files as one stream that kubectl reads.
func Join(files []*File) (string, error) {
	// kubectl takes a stream that begins with a brace for JSON, in which "---" is an error.
	allJSON := !slices.ContainsFunc(files, func(f *File) bool {
		return slices.ContainsFunc(f.Documents, func(d *Document) bool { return !d.json || d.marker != "" })
	})
	var stream strings.Builder
	for i, file := range files {
		if len(files) == 1 || allJSON {
			text, err := file.Text()
			if err != nil {
				return "", err
			}
			if stream.WriteString(text); i < len(files)-1 {
				endLine(&stream)
			}
			continue
		}
		for j, document := range file.Documents {
			text, err := document.render()
			if err != nil {
				return "", &Error{File: file.Name, Line: document.line, Cause: err.Error()}
			}
			beginsLaterFile := i > 0 && j == 0
			if needsMarker := document.json || beginsLaterFile; needsMarker && document.marker == "" {
				stream.WriteString("---\n")
			}
			stream.WriteString(text)
			endLine(&stream)
		}
	}
	return stream.String(), nil
}

func endLine(stream *strings.Builder) {
	if stream.Len() > 0 && !strings.HasSuffix(stream.String(), "\n") {
		stream.WriteByte('\n')
	}
}
