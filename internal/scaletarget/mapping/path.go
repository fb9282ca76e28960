package mapping

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const componentVariable = "$(component)"

// text is a name or a value in a path, split where the component goes. The component is put in
// after parsing, so nothing in it can ever be read as syntax.
type text []string

func (t text) with(component string) string { return strings.Join(t, component) }

// step goes down one level: to a field, to a list's entry by index, or to the entry that meets a filter.
type step struct {
	name   text
	index  int
	filter []condition
}

// condition says that a key has a value.
type condition struct {
	key   []text
	value text
}

func (s step) inList() bool { return s.name == nil }

// path leads to one field under .spec. client-go's JSONPath cannot stand in for it: that finds
// values but not their places, and it accepts wildcards, slices and unions.
type path []step

func (p path) usesComponent() bool {
	split := func(t text) bool { return len(t) > 1 }
	return slices.ContainsFunc(p, func(s step) bool {
		return split(s.name) || slices.ContainsFunc(s.filter, func(c condition) bool { return split(c.value) || slices.ContainsFunc(c.key, split) })
	})
}

// parser keeps its first error, after which it reads nothing more.
type parser struct {
	source string
	offset int
	err    error
}

func parsePath(source string) (path, error) {
	p := &parser{source: source}
	braced := p.accept("{")
	p.accept("$")

	start := p.offset
	var steps path
	for p.peek(".") || p.peek("[") {
		steps = append(steps, p.step())
	}
	if braced {
		p.expect("}")
	}
	if p.offset < len(source) {
		p.fail("expected . or [, as in .spec.replicas")
	}
	if p.err == nil && (len(steps) < 2 || !slices.Equal(steps[0].name, text{"spec"})) {
		p.offset = start
		p.fail("must lead to a field under .spec, as in .spec.replicas")
	}
	return steps, p.err
}

func (p *parser) step() step {
	if p.accept(".") {
		return step{name: p.name()}
	}
	p.expect("[")
	var s step
	switch {
	case p.peek("'") || p.peek(`"`):
		s.name = p.quoted()
	case p.accept("?("):
		for more := true; more; more = p.accept("&&") {
			s.filter = append(s.filter, p.condition())
		}
		p.expect(")")
	default:
		s.index = p.index()
	}
	p.expect("]")
	return s
}

func (p *parser) condition() condition {
	var key []text
	p.skipSpaces()
	p.expect("@")
	for p.peek(".") || p.peek("[") {
		if p.accept(".") {
			key = append(key, p.name())
			continue
		}
		p.expect("[")
		key = append(key, p.quoted())
		p.expect("]")
	}
	if len(key) == 0 {
		p.fail(`expected a key, as in [?(@.name=="value")]`)
	}
	p.skipSpaces()
	p.expect("==")
	p.skipSpaces()
	value := p.quoted()
	p.skipSpaces()
	return condition{key, value}
}

func (p *parser) index() int {
	rest := p.source[p.offset:]
	digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
	index, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		p.fail(`expected an index, a quoted name or ?(@.key=="value"); a path leads to one field, so there are no wildcards or ranges`)
		return 0
	}
	p.offset += len(digits)
	return int(index)
}

func (p *parser) name() text {
	start := p.offset
	name := p.text(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-/", r) })
	if p.offset == start {
		p.fail("expected a field name; quote an unusual one, as in ['a.b']")
	}
	return name
}

func (p *parser) quoted() text {
	quote := '"'
	if p.accept("'") {
		quote = '\''
	} else if !p.accept(`"`) {
		p.fail("expected a string in quotes")
	}
	content := p.text(func(r rune) bool { return r != quote })
	p.expect(string(quote))
	return content
}

// text reads the characters that belong, and any other that follows a backslash.
func (p *parser) text(belongs func(rune) bool) text {
	parts := text{""}
	for p.err == nil && p.offset < len(p.source) {
		if p.accept(componentVariable) {
			parts = append(parts, "")
			continue
		}
		if p.peek("$(") {
			p.fail("the only variable is " + componentVariable)
			break
		}
		escaped := p.accept(`\`)
		r, size := utf8.DecodeRuneInString(p.source[p.offset:])
		if r == utf8.RuneError {
			p.fail("expected a character")
			break
		}
		if !escaped && !belongs(r) {
			break
		}
		parts[len(parts)-1] += string(r)
		p.offset += size
	}
	return parts
}

func (p *parser) peek(token string) bool {
	return p.err == nil && strings.HasPrefix(p.source[p.offset:], token)
}

func (p *parser) accept(token string) bool {
	found := p.peek(token)
	if found {
		p.offset += len(token)
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail("expected " + token)
	}
}

func (p *parser) skipSpaces() {
	for p.peek(" ") {
		p.offset++
	}
}

func (p *parser) fail(message string) {
	if p.err == nil {
		p.err = fmt.Errorf("at position %d: %s", utf8.RuneCountInString(p.source[:p.offset])+1, message)
	}
}
