package draft

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// step goes down to a field, to the entry of a list whose key has a name, or to an entry by index.
type step struct {
	name, key string
	index     int
	// chosen is true if the user chose the name: it is that of an entry, or a key of a map.
	chosen bool
	exists bool
}

// count is an integer field that the object has, or that its schema would allow.
type count struct {
	steps []step
	value int64
}

func (c count) last() step { return c.steps[len(c.steps)-1] }

// findCounts walks an object and its schema together. Either may be missing at any level.
func findCounts(steps []step, value any, schema apiextensionsv1.JSONSchemaProps) (found []count) {
	descend := func(s step, value any, schema apiextensionsv1.JSONSchemaProps) {
		// A name that cannot be printed has no place in a comment.
		if s.exists = value != nil; !strings.ContainsFunc(s.name, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
			found = append(found, findCounts(append(slices.Clip(steps), s), value, schema)...)
		}
	}
	switch value := value.(type) {
	case int64:
		return []count{{steps, value}}
	case []any:
		var item apiextensionsv1.JSONSchemaProps
		if schema.Items != nil && schema.Items.Schema != nil {
			item = *schema.Items.Schema
		}
		key := keyOf(value, schema.XListMapKeys)
		for i, entry := range value {
			if fields, ok := entry.(map[string]any); ok && key != "" {
				descend(step{name: fields[key].(string), key: key, chosen: true}, entry, item)
			} else if ok {
				descend(step{index: i}, entry, item)
			}
		}
	case map[string]any, nil:
		if schema.Type == "integer" && likeness(steps[len(steps)-1].name) > 0 {
			return []count{{steps: steps}}
		}
		fields, _ := value.(map[string]any)
		for _, name := range sets.List(sets.KeySet(fields).Union(sets.KeySet(schema.Properties))) {
			switch values := schema.AdditionalProperties; {
			case name == "":
			case values != nil && values.Schema != nil:
				descend(step{name: name, chosen: true}, fields[name], *values.Schema)
			default:
				descend(step{name: name}, fields[name], schema.Properties[name])
			}
		}
	}
	return found
}

var keyLike = regexp.MustCompile(`^(id|component|role|type)$|[nN]ame$`)

// keyOf returns the field that tells the entries of a list apart, if one does.
func keyOf(list []any, declared []string) string {
	if len(list) == 0 {
		return ""
	}
	first, _ := list[0].(map[string]any)
	likely := slices.DeleteFunc(slices.Sorted(maps.Keys(first)), func(key string) bool { return !keyLike.MatchString(key) })
	slices.SortStableFunc(likely, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	for _, key := range slices.Concat(declared, []string{"name"}, likely) {
		names := map[string]bool{}
		for _, entry := range list {
			fields, _ := entry.(map[string]any)
			if name, _ := fields[key].(string); name != "" {
				names[name] = true
			}
		}
		if len(names) == len(list) && identifier.MatchString(key) {
			return key
		}
	}
	return ""
}

var (
	wordPattern = regexp.MustCompile(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)
	countWords  = []string{"instances", "size", "count", "members", "nodes", "workers", "pods", "parallelism"}
)

func wordsOf(name string) []string {
	words := wordPattern.FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}

// likeness says how much the name of a field sounds like that of a count of pods.
func likeness(name string) float64 {
	words := wordsOf(name)
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
	}
	switch {
	case has("max", "seconds", "limit"):
		return 0
	case has("min") && has("replicas"):
		return 2
	case has("min"):
		return 0
	case has("replicas", "replica"):
		return 8 - min(float64(len(words)), 2)
	case has(countWords...) && len(words) == 1, has("instances", "cluster") && has(countWords...):
		return 5
	case has(countWords...):
		return 1
	}
	return 0
}

var (
	identifier  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	pathEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`)
)

// pathOf spells steps as a replicasPath, with the component in place of the step at, if that is one.
func pathOf(steps []step, at int) string {
	var path strings.Builder
	for i, s := range steps {
		name := pathEscapes.Replace(s.name)
		if i == at {
			name = "$(component)"
		}
		switch {
		case s.key != "":
			fmt.Fprintf(&path, `[?(@.%s=="%s")]`, s.key, name)
		case s.name == "":
			fmt.Fprintf(&path, "[%d]", s.index)
		case i == at || identifier.MatchString(name):
			path.WriteString("." + name)
		default:
			fmt.Fprintf(&path, `["%s"]`, name)
		}
	}
	return path.String()
}

// expressionOf spells steps in CEL.
func expressionOf(steps []step) string {
	expression := "self"
	for _, s := range steps {
		switch {
		case s.key != "":
			expression += fmt.Sprintf(".filter(e, e%s == %q)[0]", celField(s.key), s.name)
		case s.name == "":
			expression += fmt.Sprintf("[%d]", s.index)
		default:
			expression += celField(s.name)
		}
	}
	return expression
}

func celField(name string) string {
	if identifier.MatchString(name) && !slices.Contains([]string{"in", "null", "true", "false"}, name) {
		return "." + name
	}
	return "[" + strconv.Quote(name) + "]"
}
