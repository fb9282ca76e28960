package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// parseJSON reads a stream of JSON values into the trees that YAML has. The YAML parser cannot do
// it: it knows neither streams nor surrogate pairs.
func parseJSON(text string, line int) ([]*Document, *Error) {
	var documents []*Document
	decoder := json.NewDecoder(strings.NewReader(text))
	for start, first := 0, line; ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			documents[len(documents)-1].text += text[start:]
			return documents, nil
		}
		if err != nil {
			at := len(strings.TrimRight(text, " \t\r\n"))
			if syntax := (*json.SyntaxError)(nil); errors.As(json.Unmarshal([]byte(text[start:]), &value), &syntax) {
				at = min(at, start+max(int(syntax.Offset)-1, 0))
			}
			return nil, &Error{Line: first + lineAt(text, at) - 1, Cause: "invalid JSON: " + err.Error()}
		}
		end := int(decoder.InputOffset())
		document := &Document{text: text[start:end], line: line, json: true}
		document.root = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{newJSONReader(document.text).value()}}
		documents = append(documents, document)
		start, line = end, line+lineAt(document.text, len(document.text))-1
	}
}

// jsonReader builds the tree of a value that is known to be valid.
type jsonReader struct {
	text       string
	decoder    *json.Decoder
	lineStarts []int
	// The place of the last token, from which the next one's column is counted.
	offset, column int
}

func newJSONReader(text string) *jsonReader {
	r := &jsonReader{text: text, decoder: json.NewDecoder(strings.NewReader(text)), column: 1}
	r.decoder.UseNumber()
	offset := 0
	for _, line := range splitLines(text) {
		r.lineStarts, offset = append(r.lineStarts, offset), offset+len(line)
	}
	return r
}

func (r *jsonReader) value() *yaml.Node {
	offset := len(r.text) - len(strings.TrimLeft(r.text[r.decoder.InputOffset():], " \t\r\n,:"))
	line := sort.SearchInts(r.lineStarts, offset+1)
	if start := r.lineStarts[line-1]; start > r.offset {
		r.offset, r.column = start, 1
	}
	r.offset, r.column = offset, r.column+utf8.RuneCountInString(r.text[r.offset:offset])
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: line, Column: r.column}

	token, _ := r.decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		node.Kind, node.Style = yaml.MappingNode, yaml.FlowStyle
		if token == '[' {
			node.Kind = yaml.SequenceNode
		}
		for r.decoder.More() {
			node.Content = append(node.Content, r.value())
		}
		_, _ = r.decoder.Token()
	case string:
		node.Tag, node.Style, node.Value = "!!str", yaml.DoubleQuotedStyle, token
	case json.Number:
		node.Value = token.String()
	case bool:
		node.Value = strconv.FormatBool(token)
	default:
		node.Value = "null"
	}
	return node
}

// writeJSON writes a tree that was read from JSON, in its own order.
func writeJSON(out *bytes.Buffer, node *yaml.Node) {
	switch {
	case node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode:
		brackets := "[]"
		if node.Kind == yaml.MappingNode {
			brackets = "{}"
		}
		out.WriteByte(brackets[0])
		for i, child := range node.Content {
			if node.Kind == yaml.MappingNode && i%2 == 1 {
				out.WriteByte(':')
			} else if i > 0 {
				out.WriteByte(',')
			}
			writeJSON(out, child)
		}
		out.WriteByte(brackets[1])
	case node.ShortTag() == "!!str":
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(node.Value) // A string always encodes, and a buffer takes it.
		out.Truncate(out.Len() - 1)
	default:
		out.WriteString(node.Value)
	}
}
