package diagnose

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The end-to-end tests follow the advice of every code in the manual, so none may be missing there.
func TestTheManualListsEveryCode(t *testing.T) {
	read := func(path string) string {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	manual := read("../../../docs/kubectl-plugin.md")
	files, _ := filepath.Glob("*.go") // The pattern is well formed.
	codes := 0
	for _, file := range files {
		for _, match := range regexp.MustCompile(`Code(?::| =) +"(\w+)"`).FindAllStringSubmatch(read(file), -1) {
			if codes++; !strings.Contains(manual, "`"+match[1]) {
				t.Errorf("%s has the code %s, which the manual lacks", file, match[1])
			}
		}
	}
	if codes == 0 {
		t.Error("no code was found")
	}
}
