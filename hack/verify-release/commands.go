package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
)

// usage is a command, such as "kubectl-scalebridge release", alone or with one of its flags.
type usage struct{ command, flag string }

// commandLines builds the programs into bin, and asks them for their commands and flags as a shell would.
func commandLines(root, bin string) (sets.Set[usage], error) {
	if _, err := output(root, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin+"/", "./cmd/..."); err != nil {
		return nil, err
	}
	programs, err := os.ReadDir(filepath.Join(root, "cmd"))
	if err != nil {
		return nil, err
	}
	var pending [][]string
	for _, program := range programs {
		pending = append(pending, []string{program.Name()})
	}
	found := sets.New[usage]()
	for ; len(pending) > 0; pending = pending[1:] {
		words := pending[0]
		program, path, command := filepath.Join(bin, words[0]), words[1:], strings.Join(words, " ")
		flags, err := complete(program, path, "-")
		if err != nil {
			return nil, err
		}
		for _, flag := range append(flags, "") {
			found.Insert(usage{command, flag})
		}
		// Through help, since a command would complete its own arguments from a cluster.
		children, err := complete(program, slices.Concat([]string{"help"}, path), "")
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			pending = append(pending, slices.Concat(words, []string{child}))
		}
	}
	return found, nil
}

func complete(program string, words []string, prefix string) ([]string, error) {
	answer, err := output("", program, slices.Concat([]string{cobra.ShellCompNoDescRequestCmd}, words, []string{prefix})...)
	// The last line is a directive to the shell.
	return slices.DeleteFunc(strings.Fields(answer), func(word string) bool { return strings.HasPrefix(word, ":") }), err
}

// accepts finds the flags that still work but are no longer offered, as deprecated ones are not.
func accepts(bin string, u usage) bool {
	words := strings.Fields(u.command)
	// With --help first, the command cannot run.
	_, err := output("", filepath.Join(bin, words[0]), append(words[1:], "--help", u.flag)...)
	return err == nil || strings.Contains(err.Error(), "flag needs an argument")
}
