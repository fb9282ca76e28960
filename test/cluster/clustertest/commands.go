package clustertest

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// A Result is what a command printed and how it ended.
type Result struct {
	Command        string
	Stdout, Stderr string
	ExitCode       int
}

func (r Result) String() string {
	return fmt.Sprintf("%s: exit status %d\n%s%s", r.Command, r.ExitCode, r.Stdout, r.Stderr)
}

// Kubectl runs kubectl in the namespace and returns its standard output,
// trimmed. It ends the test if the command fails.
func (n *Namespace) Kubectl(args ...string) string {
	n.t.Helper()
	return n.succeeded(n.TryKubectl("", args...))
}

// TryKubectl is Kubectl with a standard input, and with failure allowed.
func (n *Namespace) TryKubectl(stdin string, args ...string) Result {
	n.t.Helper()
	return n.run(stdin, func(ctx context.Context) *exec.Cmd { return n.Client.Kubectl(ctx, n.scoped(args)...) })
}

// OC is Kubectl for OpenShift's client. See Tool for when it skips the test.
func (n *Namespace) OC(args ...string) string {
	n.t.Helper()
	return n.succeeded(n.TryOC("", args...))
}

// TryOC is TryKubectl for OpenShift's client.
func (n *Namespace) TryOC(stdin string, args ...string) Result {
	n.t.Helper()
	return n.Run(stdin, Tool(n.t, "oc"), n.scoped(args)...)
}

// Run runs any program with the user's KUBECONFIG, and adds no argument.
func (n *Namespace) Run(stdin, program string, args ...string) Result {
	n.t.Helper()
	return n.run(stdin, func(ctx context.Context) *exec.Cmd { return n.Client.Command(ctx, program, args...) })
}

func (n *Namespace) scoped(args []string) []string {
	return append([]string{"--namespace=" + n.Name}, args...)
}

func (n *Namespace) run(stdin string, command func(context.Context) *exec.Cmd) Result {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := command(ctx)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	result := Result{Command: strings.Join(cmd.Args, " "), Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && (!exited || ctx.Err() != nil) {
		n.t.Fatalf("%v\n%s", errors.Join(err, ctx.Err()), result)
	}
	return result
}

func (n *Namespace) succeeded(result Result) string {
	n.t.Helper()
	if result.ExitCode != 0 {
		n.t.Fatal(result)
	}
	return strings.TrimSpace(result.Stdout)
}

// Warnings collects the Warning headers that a client gets.
type Warnings struct {
	mu    sync.Mutex
	texts []string
}

// WithWarnings returns the namespace with a client that collects its warnings.
func (n *Namespace) WithWarnings() (*Namespace, *Warnings) {
	n.t.Helper()
	warnings := &Warnings{}
	config := rest.CopyConfig(n.Client.Config)
	config.WarningHandler = warnings
	client, err := n.Cluster.NewClient(n.Client.UserName, config)
	Must(n.t, err)
	return n.As(client), warnings
}

// HandleWarningHeader implements rest.WarningHandler.
func (w *Warnings) HandleWarningHeader(_ int, _, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.texts = append(w.texts, text)
}

// All returns the warnings so far.
func (w *Warnings) All() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.texts)
}
