// Package limits keeps one tenant's requests from exhausting the server. A body of 3 MB can decode
// to gigabytes, so it is measured first; what a patch makes of an object is measured again; and a
// refusal is kept short. An object that is stored above a limit may stay as large as it is.
package limits

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// shape is the size of a document, or a bound on it.
type shape struct {
	// entries is the length of the longest list or map.
	entries int
	// values counts the scalars, lists and maps.
	values int
	depth  int
	// text is the bytes of all keys and scalars.
	text int
	// vastQuantities have so many digits that parsing or comparing them can take hours.
	vastQuantities int
}

var (
	// documented is what the manual promises.
	documented = shape{entries: 2_000, values: 20_000, depth: 50, text: 3 << 20}
	// unbounded is for measuring what is already stored.
	unbounded = shape{entries: 1 << 30, values: 1 << 30, depth: 1 << 30, text: 1 << 30, vastQuantities: 1 << 30}
)

// admitting widens a bound so that it admits s.
func (b shape) admitting(s shape) shape {
	return shape{max(b.entries, s.entries), max(b.values, s.values), max(b.depth, s.depth), max(b.text, s.text), max(b.vastQuantities, s.vastQuantities)}
}

// shapeValidator measures a document as it is read, and stops at the first thing that is past its bound.
type shapeValidator struct {
	bound, shape shape
	// path has a name for a map's entry and "[i]" for a list's.
	path []string
	// patchesQuantity says that the document is a JSON patch, whose values may be quantities.
	patchesQuantity bool
}

var (
	vastQuantity = regexp.MustCompile(`^\s*[+-]?([\d.]*[eE][+-]?\d{4,}\s*$|[\d.]{200})`)
	// quantityFields are those of a pod template that are, or hold, quantities.
	quantityFields = []string{"limits", "requests", "overhead", "sizeLimit", "divisor"}
	quantityPath   = regexp.MustCompile(`/(` + strings.Join(quantityFields, "|") + `)\b`)
)

// value notes any value, with its text if it is a scalar.
func (v *shapeValidator) value(text string) *field.Error {
	v.shape.values++
	v.shape.text += len(text)
	v.shape.depth = max(v.shape.depth, len(v.path))
	if v.atQuantity() && vastQuantity.MatchString(text) {
		v.shape.vastQuantities++
	}
	switch {
	case v.shape.values > v.bound.values:
		return v.refuse("the object has more than %d values; make it smaller", documented.values)
	case v.shape.text > v.bound.text:
		return v.refuse("the object has more than %d MiB of text; make it smaller", documented.text>>20)
	case v.shape.depth > v.bound.depth:
		return v.refuse("is nested more than %d deep", documented.depth)
	case v.shape.vastQuantities > v.bound.vastQuantities:
		return v.refuse("a quantity must have fewer than 200 digits, and fewer than 4 in its exponent")
	}
	return nil
}

func (v *shapeValidator) atQuantity() bool {
	return slices.ContainsFunc(v.path, func(name string) bool {
		isPatchValue := v.patchesQuantity && name == "value"
		return isPatchValue || slices.Contains(quantityFields, name)
	})
}

// entry measures, with read, the entry at index i of the present list or map.
func (v *shapeValidator) entry(i int, name string, read func() *field.Error) *field.Error {
	// The server's record of a list is a map, with one entry more.
	if !slices.Contains(v.path, "fieldsV1") {
		if v.shape.entries = max(v.shape.entries, i+1); v.shape.entries > v.bound.entries {
			return v.refuse("must have at most %d items", documented.entries)
		}
	}
	v.shape.text += len(name)
	v.path = append(v.path, name)
	defer func() { v.path = v.path[:len(v.path)-1] }()
	return read()
}

func (v *shapeValidator) refuse(format string, args ...any) *field.Error {
	var path strings.Builder
	for i, name := range v.path {
		if i > 0 && !strings.HasPrefix(name, "[") {
			path.WriteByte('.')
		}
		fmt.Fprintf(&path, "%.64s", name)
	}
	if path.Len() == 0 {
		path.WriteString("body")
	}
	return field.Forbidden(field.NewPath(path.String()), fmt.Sprintf(format, args...))
}

func index(i int) string { return "[" + strconv.Itoa(i) + "]" }

// json measures as much of a document as is JSON. A decoder refuses the rest without building anything.
func (v *shapeValidator) json(document []byte) *field.Error {
	tokens := json.NewDecoder(bytes.NewReader(document))
	tokens.UseNumber()
	broken := false
	next := func() json.Token {
		token, err := tokens.Token()
		broken = broken || err != nil
		return token
	}
	var read func() *field.Error
	read = func() *field.Error {
		switch token := next().(type) {
		case string:
			return v.value(token)
		case json.Number:
			return v.value(string(token))
		case json.Delim:
			err := v.value("")
			for i := 0; err == nil && !broken && tokens.More(); i++ {
				name := index(i)
				if token == '{' {
					name, _ = next().(string)
				}
				err = v.entry(i, name, read)
			}
			if err == nil {
				next()
			}
			return err
		}
		return v.value("")
	}
	return read()
}

// yaml measures a document as it will be once its aliases are expanded.
func (v *shapeValidator) yaml(node *yaml.Node) *field.Error {
	switch node.Kind {
	case yaml.DocumentNode:
		return v.yaml(node.Content[0])
	case yaml.AliasNode:
		return v.yaml(node.Alias)
	}
	err := v.value(node.Value)
	for i := 0; err == nil && node.Kind == yaml.SequenceNode && i < len(node.Content); i++ {
		err = v.entry(i, index(i), func() *field.Error { return v.yaml(node.Content[i]) })
	}
	for i := 0; err == nil && node.Kind == yaml.MappingNode && 2*i < len(node.Content); i++ {
		key := node.Content[2*i]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return v.refuse("a key must be a string")
		}
		err = v.entry(i, key.Value, func() *field.Error { return v.yaml(node.Content[2*i+1]) })
	}
	return err
}
