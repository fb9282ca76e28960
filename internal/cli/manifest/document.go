package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Document is one YAML document or JSON value.
type Document struct {
	file *File
	// line is the line of the file at which text begins.
	line int
	// marker is the "---" line before text, if there is one.
	marker string
	text   string
	json   bool
	root   *yaml.Node

	// Small edits are spliced into the text. After any other, the text is written anew from root.
	splices   []splice
	rewritten bool

	// wrapper is the List that Add has put around a JSON value, and added counts the YAML documents that it has put after this one.
	wrapper *yaml.Node
	added   int
}

type splice struct {
	start, end int
	text       string
}

// Object is a Kubernetes object or a list of them, wherever in a document it stands.
type Object struct {
	Node
	// APIVersion and Kind are the object's own, or those that the list around it implies.
	APIVersion, Kind string
	// InTemplate is true inside an OpenShift Template, where any value may be a parameter.
	InTemplate bool

	// list is the nearest one around the object that takes any kind.
	list *yaml.Node
}

// Name returns metadata.name.
func (o Object) Name() string { return o.Get("metadata", "name").Text() }

// Namespace returns metadata.namespace.
func (o Object) Namespace() string { return o.Get("metadata", "namespace").Text() }

// IsCollection reports whether the object only holds others.
func (o Object) IsCollection() bool {
	if o.Kind == "Template" {
		return o.Get("objects").isList()
	}
	return strings.HasSuffix(o.Kind, "List") && o.Get("items").isList()
}

// Add puts an empty object beside this one, and returns it.
func (o Object) Add() Node {
	d, added := o.document, &yaml.Node{Kind: yaml.MappingNode}
	if o.list == nil && !d.json {
		next := &Document{file: d.file, line: d.line, text: d.text, rewritten: true, root: &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{added}}}
		if !documentMarker.MatchString(d.text) {
			next.marker = "---" + d.lineEnding()
		}
		d.rewritten, d.added = true, d.added+1
		d.file.Documents = slices.Insert(d.file.Documents, slices.Index(d.file.Documents, d)+d.added, next)
		return Node{next, added}
	}
	// A JSON file with two values is one that only kubectl reads.
	if o.list == nil && d.wrapper == nil {
		d.wrapper = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{d.Top().node}}
		d.root.Content[0] = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{
			newText("apiVersion"), newText("v1"), newText("kind"), newText("List"), newText("items"), d.wrapper,
		}}
	}
	list := cmp.Or(o.list, d.wrapper)
	d.rewritten, list.Content = true, append(list.Content, added)
	return Node{d, added}
}

// Top returns the document's value, which does not exist if the document is empty.
func (d *Document) Top() Node {
	if d.root == nil || len(d.root.Content) == 0 {
		return Node{document: d}
	}
	return Node{document: d, node: d.root.Content[0]}
}

func (d *Document) objects() []Object {
	if top := d.Top(); top.isList() {
		return collectAll(top, Object{})
	}
	return collect(d.Top(), Object{})
}

func collect(node Node, implied Object) []Object {
	object := Object{
		Node:       node,
		APIVersion: cmp.Or(node.Get("apiVersion").Text(), implied.APIVersion),
		Kind:       cmp.Or(node.Get("kind").Text(), implied.Kind),
		InTemplate: implied.InTemplate,
		list:       implied.list,
	}
	objects := []Object{object}
	switch {
	case object.Kind == "":
		return nil
	case !object.IsCollection():
		return objects
	case object.Kind == "Template":
		return append(objects, collectAll(node.Get("objects"), Object{InTemplate: true})...)
	}
	implied = Object{Kind: strings.TrimSuffix(object.Kind, "List"), InTemplate: object.InTemplate, list: object.list}
	if implied.Kind != "" {
		implied.APIVersion = object.APIVersion
	}
	return append(objects, collectAll(node.Get("items"), implied)...)
}

func collectAll(list Node, implied Object) []Object {
	if implied.Kind == "" {
		implied.list = list.node
	}
	var objects []Object
	for _, item := range list.Items() {
		objects = append(objects, collect(item, implied)...)
	}
	return objects
}

func (d *Document) changed() bool { return d.rewritten || len(d.splices) > 0 }

// offset returns where in the text a node begins, if it has a place of its own there.
func (d *Document) offset(node *yaml.Node) (int, bool) {
	if d.rewritten || node.Column == 0 {
		return 0, false
	}
	lines := splitLines(d.text)
	if node.Line > len(lines) {
		return 0, false
	}
	offset := 0
	for _, line := range lines[:node.Line-1] {
		offset += len(line)
	}
	runes := []rune(lines[node.Line-1])
	return offset + len(string(runes[:min(node.Column-1, len(runes))])), true
}

// spliceValue replaces a scalar in the text, keeping its quotes.
func (d *Document) spliceValue(old *yaml.Node, value string) bool {
	start, ok := d.offset(old)
	quote := quoteOf(old)
	written := quote + old.Value + quote
	if !ok || old.ShortTag() != "!!str" || !strings.HasPrefix(d.text[start:], written) {
		return false
	}
	d.splices = append(d.splices, splice{start, start + len(written), quote + value + quote})
	return true
}

// spliceField adds a field in front of another, in the same style.
func (d *Document) spliceField(mapping, before *yaml.Node, key, value string) bool {
	start, ok := d.offset(before)
	if !ok {
		return false
	}
	quote := quoteOf(before)
	field := quote + key + quote + ": " + quote + value + quote
	indent := d.text[strings.LastIndexAny(d.text[:start], "\r\n")+1 : start]
	switch {
	case mapping.Style&yaml.FlowStyle == 0:
		field += d.lineEnding() + strings.Repeat(" ", before.Column-1)
	case strings.TrimSpace(indent) == "":
		field += "," + d.lineEnding() + indent
	default:
		field += ", "
	}
	d.splices = append(d.splices, splice{start, start, field})
	return true
}

func quoteOf(node *yaml.Node) string {
	switch {
	case node.Style&yaml.DoubleQuotedStyle != 0:
		return `"`
	case node.Style&yaml.SingleQuotedStyle != 0:
		return "'"
	}
	return ""
}

func (d *Document) lineEnding() string {
	if strings.Contains(d.text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func (d *Document) render() (string, error) {
	if d.rewritten {
		text, err := d.encode()
		return d.marker + text, err
	}
	text := d.text
	lastFirst := func(a, b splice) int { return cmp.Or(b.start-a.start, b.end-a.end) }
	for _, s := range slices.SortedStableFunc(slices.Values(d.splices), lastFirst) {
		text = text[:s.start] + s.text + text[s.end:]
	}
	return d.marker + text, nil
}

var (
	firstIndent  = regexp.MustCompile(`[\r\n]([ \t]+)"`)
	indentedList = regexp.MustCompile(`(?m)^( *)[\w.]+:\s*\n( *)- `)
)

func (d *Document) encode() (string, error) {
	var out bytes.Buffer
	if d.json {
		var compact bytes.Buffer
		writeJSON(&compact, d.Top().node)
		if indent := firstIndent.FindStringSubmatch(d.text); indent == nil {
			out = compact
		} else if err := json.Indent(&out, compact.Bytes(), "", indent[1]); err != nil {
			return "", err
		}
		value := strings.TrimSpace(d.text)
		before, after, _ := strings.Cut(d.text, value)
		return before + strings.ReplaceAll(out.String(), "\n", d.lineEnding()) + after, nil
	}

	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if list := indentedList.FindStringSubmatch(d.text); list == nil || list[1] == list[2] {
		encoder.CompactSeqIndent()
	}
	// Text on the marker's own line, such as "--- !tag", leaves the marker in the text.
	if documentMarker.MatchString(d.text) {
		out.WriteString("---\n")
	}
	if err := encoder.Encode(encodable(d.root)); err != nil {
		return "", err
	}
	if err := encoder.Close(); err != nil {
		return "", err
	}
	return strings.ReplaceAll(strings.ReplaceAll(out.String(), "\r", ""), "\n", d.lineEnding()), nil
}

// encodable returns a copy of the tree without the styles in which the encoder changes a value.
func encodable(node *yaml.Node) *yaml.Node {
	safe := *node
	if safe.Kind == yaml.ScalarNode && strings.Contains(safe.Value, "\n") {
		if safe.Style&yaml.FoldedStyle != 0 {
			safe.Style = yaml.LiteralStyle
		}
		if strings.ContainsAny(safe.Value[:1], " \t\n") {
			safe.Style = yaml.DoubleQuotedStyle
		}
	}
	if safe.Kind == yaml.ScalarNode && safe.Value == "" && safe.ShortTag() == "!!null" {
		safe.Value = "null"
	}
	safe.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		safe.Content[i] = encodable(child)
	}
	return &safe
}
