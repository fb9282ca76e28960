package manifest

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) *File {
	t.Helper()
	file, err := Parse("app.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return file
}

func textOf(t *testing.T, file *File) string {
	t.Helper()
	text, err := file.Text()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestASmallEditChangesNothingElse(t *testing.T) {
	for name, tc := range map[string]struct{ before, after string }{
		"plain":           {"# é\n---\n\n---\nkind:   A # é\nv:    old   # why\n", "# é\n---\n\n---\nkind:   A # é\nv:    new   # why\n"},
		"quoted, CRLF":    {"kind: A\r\nv: 'old'\r\n", "kind: A\r\nv: 'new'\r\n"},
		"flow":            {"{kind: A, é: ü, v: old}", "{kind: A, é: ü, v: new}"},
		"JSON stream":     {"{\"x\":1}\n{\"é\":\"\\ud83d\\ude00\",\"kind\":\"A\",\t\"v\":\"old\"}\n", "{\"x\":1}\n{\"é\":\"\\ud83d\\ude00\",\"kind\":\"A\",\t\"v\":\"new\"}\n"},
		"absent, in list": {"kind: List\r\nitems:\r\n  - kind: A\r\n", "kind: List\r\nitems:\r\n  - v: new\r\n    kind: A\r\n"},
		"absent, JSON":    {"[{\n\t\"kind\": \"A\"\n}]", "[{\n\t\"v\": \"new\",\n\t\"kind\": \"A\"\n}]"},
		"absent, flow":    {"{kind: A}", "{v: new, kind: A}"},
		"after directive": {"%YAML 1.1\n--- # one\nkind: A\nv: old\n...\n", "%YAML 1.1\n--- # one\nkind: A\nv: new\n...\n"},
		"shared by alias": {"kind: A\nv: &x old\nw: *x\n", "kind: A\nv: new\nw: old\n"},
		"merged":          {"base: &b {v: old}\nkind: A\n<<: *b\n", "base: {v: old}\nkind: A\nv: new\n"},
	} {
		t.Run(name, func(t *testing.T) {
			file := parse(t, tc.before)
			if diff := cmp.Diff(tc.before, textOf(t, file)); diff != "" || file.Changed() {
				t.Errorf("without an edit (-want +got):\n%s", diff)
			}
			for _, object := range file.Objects() {
				if object.Kind == "A" {
					object.SetText("v", "new")
				}
			}
			if diff := cmp.Diff(tc.after, textOf(t, file)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAFileIsSavedInTheEncodingItCameIn(t *testing.T) {
	for _, enc := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
	} {
		path := filepath.Join(t.TempDir(), "app.yaml")
		before, _ := enc.NewEncoder().String("kind: A # Größe\r\nv: old\r\n")
		want, _ := enc.NewEncoder().String("kind: A # Größe\r\nv: new\r\n")
		if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		files, err := Load([]string{filepath.Dir(path)}, true, nil)
		if err != nil {
			t.Fatalf("%v: %v", enc, err)
		}
		files[0].Objects()[0].SetText("v", "new")
		if err := files[0].Save(); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%v: got %q (%v), want %q", enc, got, err, want)
		}
	}
}

func TestABrokenFileGetsItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n---\nb:\n  c: 1\n  d: 2\n e: 3\nf: 4\n": "app.yaml:6: invalid YAML: did not find expected key",
		"a:\n\tb: 1\n":                      "app.yaml:2: invalid YAML: found character that cannot start any token; indent with spaces",
		"a: 1\nb: \"open\nc: 2\n":           "app.yaml:2: invalid YAML: found unexpected end of stream",
		"a: 1\nb: *nowhere\nc: 2\n":         "app.yaml:2: invalid YAML: unknown anchor",
		"a: 1\r\nb: caf\xe9\r\n":            "app.yaml:2: the text is not valid UTF-8",
		"{\n \"a\": 1,\n \"b\": ]\n}\n":     "app.yaml:3: invalid JSON",
		"{\"a\": 1}\n{\n\"b\": 2\n\"c\"}\n": "app.yaml:4: invalid JSON",
		"{\n \"a\": [1,\n":                  "app.yaml:2: invalid JSON: unexpected EOF",
		"# saved\n404 page not found\n":     "app.yaml:2: this is plain text",
		"```yaml\na: 1\n```\n":              "app.yaml:1: invalid YAML: found character that cannot start any token; remove the Markdown fence",
		"a:\u00a01\nb: 2\n":                 "app.yaml:2: invalid YAML: mapping values are not allowed in this context; replace the no-break",
		"a: &a [*a]\n":                      "app.yaml:1: the document's aliases refer to themselves",
	} {
		if _, err := Parse("app.yaml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestJoinedFilesAreOneStreamToKubectl(t *testing.T) {
	inputs := []string{`{"kind":"A"}`, "{\"kind\":\"A\"}\n", "kind: A", "# note\n---\nkind: A\n", "---\nkind: A\n"}
	for _, first := range inputs {
		for _, second := range inputs {
			stream, err := Join([]*File{parse(t, first), parse(t, second)})
			decoder, objects := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(stream), 4096), 0
			for err == nil {
				var object map[string]string
				if err = decoder.Decode(&object); object["kind"] == "A" {
					objects++
				}
			}
			if objects != 2 {
				t.Errorf("%q has %d objects: %v", stream, objects, err)
			}
		}
	}
}

func TestRewritingKeepsEveryValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", " ", "\n", "\t", "yes", "010", "1e3", "#", ": ", "- ", "'", `"`, `\`, "é", "${X}", "---", "null", "\r"}
	var value func(depth int) any
	value = func(depth int) any {
		switch n := random.IntN(7); {
		case n == 0 && depth < 4:
			return []any{value(depth + 1), value(depth + 1)}
		case n == 1 && depth < 4:
			return map[string]any{"x": value(depth + 1), "y": value(depth + 1)}
		case n == 2:
			return []any{nil, true, 7.0}[random.IntN(3)]
		}
		var text strings.Builder
		for range random.IntN(5) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	for i := range 2000 {
		want := map[string]any{"kind": "A", "data": []any{value(0), value(0)}}
		marshal, unmarshal := yaml.Marshal, func(data []byte, into any) error { return yaml.Unmarshal(data, into) }
		if i%2 == 0 {
			marshal, unmarshal = json.Marshal, json.Unmarshal
		}
		before, err := marshal(want)
		if err != nil || unmarshal(before, &want) != nil {
			continue
		}
		file := parse(t, string(before))
		file.Objects()[0].SetInt("n", 1)
		want["n"] = 1.0
		var got map[string]any
		if err := unmarshal([]byte(textOf(t, file)), &got); err != nil || !cmp.Equal(want, got) {
			t.Fatalf("%q became %q: %v", before, textOf(t, file), err)
		}
	}
}

func TestDamagedInputGivesAnErrorOrItsOwnText(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	const damage = "{}[]:,-\"'&*#|>\n\r\t %!?"
	samples := []string{"kind: List\nitems:\n- &a {kind: A, v: \"x\"}\n- *a\n---\nkind: A\nt: |\n  x\n", "{\"kind\": \"A\", \"l\": [1, null]}\n{\"kind\": \"A\"}"}
	for i := range 5000 {
		data := []byte(samples[i%2])
		for range 1 + random.IntN(3) {
			data[random.IntN(len(data))] = damage[random.IntN(len(damage))]
		}
		file, err := Parse("app.yaml", data)
		if err != nil {
			if fault, ok := errors.AsType[*Error](err); !ok || fault.Line < 1 || fault.Line > len(splitLines(string(data)))+1 {
				t.Fatalf("%q: %v", data, err)
			}
			continue
		}
		if got := textOf(t, file); got != string(data) {
			t.Fatalf("%q became %q", data, got)
		}
		for _, object := range file.Objects() {
			object.SetText("v", "new")
		}
		for _, object := range parse(t, textOf(t, file)).Objects() {
			if object.IsMap() && object.Get("v").Text() != "new" {
				t.Fatalf("%q lost its edit: %q", data, textOf(t, file))
			}
		}
	}
}
