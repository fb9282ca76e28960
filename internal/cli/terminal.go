package cli

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"k8s.io/cli-runtime/pkg/printers"
)

type colour int

const (
	bold   colour = 1
	red    colour = 31
	green  colour = 32
	yellow colour = 33
)

type painter func(colour, string) string

// painterFor paints only on a terminal, and heeds NO_COLOR and TERM=dumb.
func painterFor(out io.Writer) painter {
	if !printers.AllowsColorOutput(out) {
		return func(_ colour, text string) string { return text }
	}
	return func(c colour, text string) string { return fmt.Sprintf("\x1b[%dm%s\x1b[0m", c, text) }
}

// wrap breaks text between words. It leaves it whole if the width is of no use.
func wrap(text string, width int) []string {
	const narrowest = 40
	var lines []string
	for width >= narrowest && len(text) > width {
		cut := strings.LastIndex(text[:width+1], " ")
		if cut <= 0 {
			break
		}
		lines, text = append(lines, text[:cut]), text[cut+1:]
	}
	return append(lines, text)
}

// printable keeps text from the cluster on its line, and from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// progress is one line on a terminal that is written over. Elsewhere it shows nothing.
type progress struct {
	out   io.Writer
	stage string
	shown time.Time
	width int
}

func newProgress(out io.Writer) *progress {
	if !printers.IsTerminal(out) {
		out = io.Discard
	}
	return &progress{out: out}
}

func (p *progress) show(text string) {
	stage, _, _ := strings.Cut(text, ":")
	if stage == p.stage && time.Since(p.shown) < 100*time.Millisecond {
		return
	}
	p.stage, p.shown, p.width = stage, time.Now(), max(p.width, len(text))
	fmt.Fprintf(p.out, "\r%-*s", p.width, text)
}

func (p *progress) clear() { fmt.Fprintf(p.out, "\r%*s\r", p.width, "") }
