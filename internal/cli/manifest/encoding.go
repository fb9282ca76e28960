package manifest

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

const byteOrderMark = "\ufeff"

// decode returns the text in UTF-8 without byte order marks, and notes how Save must write it.
func (f *File) decode(data []byte) (string, *Error) {
	enc, name, _ := charset.DetermineEncoding(data, "text/plain; charset=utf-8")
	decoded, err := enc.NewDecoder().Bytes(data)
	if err != nil {
		return "", &Error{Line: 1, Cause: err.Error()}
	}
	text := string(decoded)
	f.encoding, f.hasMark = enc, strings.HasPrefix(text, byteOrderMark)
	// The decoders put U+FFFD in the place of what they cannot read, which would change the user's data.
	if at := strings.IndexRune(text, utf8.RuneError); at >= 0 {
		if again, err := enc.NewEncoder().Bytes(decoded); err != nil || !bytes.Equal(again, data) {
			return "", &Error{Line: lineAt(text, at), Cause: fmt.Sprintf("the text is not valid %s; save the file as UTF-8", strings.ToUpper(name))}
		}
	}
	// Files that were joined with cat keep their marks.
	return strings.ReplaceAll(strings.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark, "\n"), nil
}

// splitLines cuts after every line break that the YAML parser counts.
func splitLines(text string) []string {
	var lines []string
	start := 0
	for i, r := range text {
		if strings.ContainsRune("\n\r\u0085\u2028\u2029", r) && !strings.HasPrefix(text[i:], "\r\n") {
			end := i + utf8.RuneLen(r)
			lines, start = append(lines, text[start:end]), end
		}
	}
	if start < len(text) {
		lines = append(lines, text[start:])
	}
	return lines
}

// lineAt returns the number of the line that holds the byte at offset.
func lineAt(text string, offset int) int {
	return len(splitLines(text[:min(offset, len(text))] + "x"))
}
