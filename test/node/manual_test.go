package node

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// recipe returns the first block of commands under a heading of the manual.
func recipe(t *testing.T, heading string) string {
	t.Helper()
	_, section, _ := strings.Cut(clustertest.ReadFile(t, clustertest.Path(t, "docs/operations.md")), "# "+heading+"\n")
	_, block, _ := strings.Cut(section, "```sh\n")
	commands, _, found := strings.Cut(block, "```")
	if !found {
		t.Fatalf("docs/operations.md has no commands under %q", heading)
	}
	return commands
}

// An operator pastes the manual's commands into a shell, which goes on after a failure.
type operator struct {
	t    *testing.T
	node *Node
	// dir is the working directory. It has the checkout's artifacts.
	dir string
}

func newOperator(t *testing.T, n *Node) operator {
	t.Helper()
	dir := t.TempDir()
	clustertest.Must(t, os.Symlink(clustertest.Path(t, "artifacts"), filepath.Join(dir, "artifacts")))
	return operator{t, n, dir}
}

func (o operator) try(heading string) (output string, err error) {
	o.t.Helper()
	shell := o.node.Command(o.t.Context(), "bash", "-c", recipe(o.t, heading))
	shell.Dir = o.dir
	combined, err := shell.CombinedOutput()
	o.t.Logf("%s:\n%s", heading, combined)
	return string(combined), err
}

func (o operator) follow(heading string) {
	o.t.Helper()
	_, err := o.try(heading)
	clustertest.Must(o.t, err)
}

// This needs no node: each command in turn is made to fail.
func TestARecipeStopsAtTheCommandThatFails(t *testing.T) {
	t.Parallel()
	const commands = `
kubectl() { echo "$*" >>calls; (($(wc -l <calls) != FAILING)); }
helm() { kubectl "$@"; }
`
	for _, heading := range []string{"Back up", "Restore", "Move to an external etcd", "Leave for good",
		"Grow to three servers", "Back up three servers", "Restore three servers", "Recover from one volume", "Go back to one server"} {
		for failing := 1; ; failing++ {
			dir := t.TempDir()
			backup := filepath.Join(dir, "backup.db")
			clustertest.Must(t, os.WriteFile(backup, []byte("earlier"), 0o600))
			shell := exec.CommandContext(t.Context(), "bash", "-c", fmt.Sprintf("FAILING=%d", failing)+commands+recipe(t, heading))
			shell.Dir = dir
			err := shell.Run()
			calls := clustertest.ReadFile(t, filepath.Join(dir, "calls"))
			made := strings.Count(calls, "\n")
			if made < failing {
				clustertest.Must(t, err)
				break
			}
			if err == nil || made > failing {
				t.Errorf("%s: command %d failed, and the recipe ended with %v after:\n%s", heading, failing, err, calls)
			}
			if clustertest.ReadFile(t, backup) != "earlier" {
				t.Errorf("%s: command %d failed, and the earlier backup is lost", heading, failing)
			}
		}
	}
}
