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
	// stated is what the manual promises.
	stated = shape{entries: 2_000, values: 20_000, depth: 50, text: 3 << 20}
	// unbounded is for measuring what is already stored.
	unbounded = shape{entries: 1 << 30, values: 1 << 30, depth: 1 << 30, text: 1 << 30, vastQuantities: 1 << 30}
)

// admitting widens a bound so that it admits s.
func (b shape) admitting(s shape) shape {
	return shape{max(b.entries, s.entries), max(b.values, s.values), max(b.depth, s.depth), max(b.text, s.text), max(b.vastQuantities, s.vastQuantities)}
}

// ruler measures a document as it is read, and stops at the first thing that is past its bound.
type ruler struct {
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
func (r *ruler) value(text string) *field.Error {
	r.shape.values++
	r.shape.text += len(text)
	r.shape.depth = max(r.shape.depth, len(r.path))
	if r.atQuantity() && vastQuantity.MatchString(text) {
		r.shape.vastQuantities++
	}
	switch {
	case r.shape.values > r.bound.values:
		return r.refuse("the object has more than %d values; make it smaller", stated.values)
	case r.shape.text > r.bound.text:
		return r.refuse("the object has more than %d MiB of text; make it smaller", stated.text>>20)
	case r.shape.depth > r.bound.depth:
		return r.refuse("is nested more than %d deep", stated.depth)
	case r.shape.vastQuantities > r.bound.vastQuantities:
		return r.refuse("a quantity must have fewer than 200 digits, and fewer than 4 in its exponent")
	}
	return nil
}

func (r *ruler) atQuantity() bool {
	return slices.ContainsFunc(r.path, func(name string) bool {
		return slices.Contains(quantityFields, name) || r.patchesQuantity && name == "value"
	})
}

// entry measures, with read, the entry at index i of the present list or map.
func (r *ruler) entry(i int, name string, read func() *field.Error) *field.Error {
	// The server's record of a list is a map, with one entry more.
	if !slices.Contains(r.path, "fieldsV1") {
		if r.shape.entries = max(r.shape.entries, i+1); r.shape.entries > r.bound.entries {
			return r.refuse("must have at most %d items", stated.entries)
		}
	}
	r.shape.text += len(name)
	r.path = append(r.path, name)
	defer func() { r.path = r.path[:len(r.path)-1] }()
	return read()
}

func (r *ruler) refuse(format string, args ...any) *field.Error {
	var path strings.Builder
	for i, name := range r.path {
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
func (r *ruler) json(document []byte) *field.Error {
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
			return r.value(token)
		case json.Number:
			return r.value(string(token))
		case json.Delim:
			err := r.value("")
			for i := 0; err == nil && !broken && tokens.More(); i++ {
				name := index(i)
				if token == '{' {
					name, _ = next().(string)
				}
				err = r.entry(i, name, read)
			}
			if err == nil {
				next()
			}
			return err
		}
		return r.value("")
	}
	return read()
}

// yaml measures a document as it will be once its aliases are expanded.
func (r *ruler) yaml(node *yaml.Node) *field.Error {
	switch node.Kind {
	case yaml.DocumentNode:
		return r.yaml(node.Content[0])
	case yaml.AliasNode:
		return r.yaml(node.Alias)
	}
	err := r.value(node.Value)
	for i := 0; err == nil && node.Kind == yaml.SequenceNode && i < len(node.Content); i++ {
		err = r.entry(i, index(i), func() *field.Error { return r.yaml(node.Content[i]) })
	}
	for i := 0; err == nil && node.Kind == yaml.MappingNode && 2*i < len(node.Content); i++ {
		key := node.Content[2*i]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return r.refuse("a key must be a string")
		}
		err = r.entry(i, key.Value, func() *field.Error { return r.yaml(node.Content[2*i+1]) })
	}
	return err
}
