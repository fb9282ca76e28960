package manifest

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	sigsyaml "sigs.k8s.io/yaml"
)

// Node is a value in a document. Reading from one that does not exist gives another that does not,
// and writing to one does nothing, so a caller need not check each step of a path.
type Node struct {
	document *Document
	node     *yaml.Node
}

// Exists reports whether the value is there and is not null.
func (n Node) Exists() bool {
	return n.node != nil && n.node.ShortTag() != "!!null"
}

// IsMap reports whether the value has fields.
func (n Node) IsMap() bool { return n.node != nil && n.node.Kind == yaml.MappingNode }

func (n Node) isList() bool { return n.node != nil && n.node.Kind == yaml.SequenceNode }

// IsEmpty reports whether the value is absent, null, "", {} or [].
func (n Node) IsEmpty() bool { return n.Text() == "" && (n.node == nil || len(n.node.Content) == 0) }

// IsString reports whether the value is a string, as opposed to a number that reads the same.
func (n Node) IsString() bool { return n.node != nil && n.node.ShortTag() == "!!str" }

// Text returns a scalar as it was written, or "".
func (n Node) Text() string {
	if !n.Exists() {
		return ""
	}
	return n.node.Value
}

// File returns the name of the value's file.
func (n Node) File() string { return n.document.file.Name }

// Line returns the value's line in its file, or 0 if it was not read from there.
func (n Node) Line() int {
	if n.node == nil || n.node.Line == 0 {
		return 0
	}
	return n.document.line + n.node.Line - 1
}

// index returns the place of a key. Of duplicates the last counts, as in kubectl.
func (n Node) index(key string) int {
	if n.IsMap() {
		for i := len(n.node.Content) - 2; i >= 0; i -= 2 {
			if n.node.Content[i].Value == key {
				return i
			}
		}
	}
	return -1
}

// Get follows a path of field names.
func (n Node) Get(path ...string) Node {
	for _, key := range path {
		i := n.index(key)
		if i < 0 {
			return Node{document: n.document}
		}
		n.node = n.node.Content[i+1]
	}
	return n
}

// Keys returns the names of the fields, in order.
func (n Node) Keys() []string {
	var keys []string
	for i := 0; n.IsMap() && i < len(n.node.Content); i += 2 {
		keys = append(keys, n.node.Content[i].Value)
	}
	return keys
}

// Items returns the entries of a list.
func (n Node) Items() []Node {
	var items []Node
	for i := 0; n.isList() && i < len(n.node.Content); i++ {
		items = append(items, Node{n.document, n.node.Content[i]})
	}
	return items
}

// Walk visits every field below n, with a path like "spec.containers[0].name".
func (n Node) Walk(visit func(path string, parent Node, key string)) { n.walk("", visit) }

func (n Node) walk(path string, visit func(path string, parent Node, key string)) {
	for i, item := range n.Items() {
		item.walk(fmt.Sprintf("%s[%d]", path, i), visit)
	}
	if path != "" {
		path += "."
	}
	for _, key := range n.Keys() {
		visit(path+key, n, key)
		n.Get(key).walk(path+key, visit)
	}
}

// JSON returns the value as kubectl would send it.
func (n Node) JSON() ([]byte, error) {
	if n.node == nil {
		return []byte("null"), nil
	}
	if n.document.json {
		var out bytes.Buffer
		writeJSON(&out, n.node)
		return out.Bytes(), nil
	}
	// kubectl reads YAML 1.1, in which yes is true and 0644 is octal.
	text, err := yaml.Marshal(encodable(n.node))
	if err == nil {
		text, err = sigsyaml.YAMLToJSON(text)
	}
	if err != nil {
		return nil, &Error{File: n.File(), Line: n.Line(), Cause: err.Error()}
	}
	return text, nil
}

// Decode reads the value as a server would.
func (n Node) Decode(into any) error {
	data, err := n.JSON()
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(data, into)
}

// Copy returns the value detached from the file: editing it changes nothing there.
func (n Node) Copy() Node {
	detached := &Document{file: n.document.file, line: n.document.line, json: n.document.json, rewritten: true}
	if n.node == nil {
		return Node{document: detached}
	}
	return Node{detached, encodable(n.node)}
}

var (
	// safeText is a string in YAML 1.1 and 1.2 without quotes, and needs no escape within them.
	safeText = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	keyword  = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

func newText(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if !safeText.MatchString(value) || keyword.MatchString(value) {
		node.Style = yaml.SingleQuotedStyle
	}
	return node
}

// SetText sets a field to a string. Where it can, it changes nothing else in the document's text.
func (n Node) SetText(key, value string) {
	old := n.Get(key)
	if !n.IsMap() || old.IsString() && old.Text() == value {
		return
	}
	field, text := newText(key), newText(value)
	plain := field.Style == 0 && text.Style == 0
	switch {
	case plain && old.node != nil && n.document.spliceValue(old.node, value):
		old.node.Value, old.node.Column = value, 0
	case plain && old.node == nil && len(n.node.Content) > 0 && n.document.spliceField(n.node, n.node.Content[0], key, value):
		n.node.Content = slices.Insert(n.node.Content, 0, field, text)
	default:
		n.set(key, text)
	}
}

// Rewrite replaces a string, such as an entry of a list.
func (n Node) Rewrite(value string) {
	if !n.IsString() || n.node.Value == value {
		return
	}
	if !safeText.MatchString(strings.TrimPrefix(value, "/")) || keyword.MatchString(value) || !n.document.spliceValue(n.node, value) {
		n.document.rewritten = true
	}
	n.node.Value, n.node.Column = value, 0
}

// Embedded parses a string that holds YAML or JSON. Rewrite puts the result's Text back.
func (n Node) Embedded() (*File, error) {
	file, err := Parse(n.File(), []byte(n.Text()))
	if err != nil {
		return nil, err
	}
	for _, document := range file.Documents {
		document.line += n.Line()
	}
	return file, nil
}

// SetNull sets a field to null, with which a patch removes it.
func (n Node) SetNull(key string) {
	n.set(key, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"})
}

// SetTrue sets a field to true.
func (n Node) SetTrue(key string) {
	n.set(key, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"})
}

// List returns the list in a field, putting an empty one there if it holds none.
func (n Node) List(key string) Node {
	if !n.Get(key).isList() {
		n.set(key, &yaml.Node{Kind: yaml.SequenceNode})
	}
	return n.Get(key)
}

// Append adds an empty map to a list, and returns it.
func (n Node) Append() Node {
	if !n.isList() {
		return Node{document: n.document}
	}
	added := &yaml.Node{Kind: yaml.MappingNode}
	n.document.rewritten, n.node.Content = true, append(n.node.Content, added)
	return Node{n.document, added}
}

// Remove takes an entry out of a list.
func (n Node) Remove(item Node) {
	if n.isList() {
		n.document.rewritten = true
		n.node.Content = slices.DeleteFunc(n.node.Content, func(node *yaml.Node) bool { return node == item.node })
	}
}

// CopyFields sets those of the fields that another map has.
func (n Node) CopyFields(from Node, keys ...string) {
	for _, key := range keys {
		if value := from.Get(key); value.Exists() {
			n.Set(key, value)
		}
	}
}

// SetInt sets a field to a number.
func (n Node) SetInt(key string, value int) {
	n.set(key, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: strconv.Itoa(value)})
}

// Set sets a field to a copy of a value from the same document.
func (n Node) Set(key string, value Node) {
	if value.node != nil {
		n.set(key, value.Copy().node)
	}
}

// Map returns the map in a field, putting an empty one there if it holds none.
func (n Node) Map(key string) Node {
	if !n.Get(key).IsMap() {
		n.Reset(key)
	}
	return n.Get(key)
}

// Reset puts an empty map in a field, and returns it.
func (n Node) Reset(key string) Node {
	n.set(key, &yaml.Node{Kind: yaml.MappingNode})
	return n.Get(key)
}

func (n Node) set(key string, value *yaml.Node) {
	if !n.IsMap() {
		return
	}
	n.document.rewritten = true
	i := n.index(key)
	if i < 0 {
		n.node.Content = append(n.node.Content, newText(key), value)
		return
	}
	if old := n.node.Content[i+1]; old.Kind == yaml.ScalarNode && value.Kind == yaml.ScalarNode {
		value.LineComment, value.Line = old.LineComment, old.Line
	}
	n.node.Content[i+1] = value
}

// Delete removes fields.
func (n Node) Delete(keys ...string) {
	for _, key := range keys {
		for i := n.index(key); i >= 0; i = n.index(key) {
			n.node.Content = slices.Delete(n.node.Content, i, i+2)
			n.document.rewritten = true
		}
	}
}
