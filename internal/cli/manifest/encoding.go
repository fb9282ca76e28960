package manifest

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\ufeff"

// detectEncoding goes by the byte order mark, or by where the first character, which is ASCII in
// every manifest, has its zero byte.
func detectEncoding(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe, 0, 0}):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case bytes.HasPrefix(data, []byte{0, 0, 0xfe, 0xff}):
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte(byteOrderMark)):
		return unicode.UTF8BOM
	case len(data) > 1 && data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case len(data) > 1 && data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return unicode.UTF8
}

// decode returns the text in UTF-8, without byte order marks.
func decode(data []byte, enc encoding.Encoding) (string, *Error) {
	decoded, err := enc.NewDecoder().Bytes(data)
	if err != nil {
		return "", &Error{Line: 1, Cause: err.Error()}
	}
	text := string(decoded)
	// The decoders put U+FFFD in the place of what they cannot read, which would change the user's data.
	if at := strings.IndexRune(text, utf8.RuneError); at >= 0 {
		if again, err := enc.NewEncoder().Bytes(decoded); err != nil || !bytes.Equal(again, data) {
			return "", &Error{Line: lineAt(text, at), Cause: fmt.Sprintf("the text is not valid %v; save the file as UTF-8", enc)}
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
