package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// dryRun is the value of --dry-run.
type dryRun string

const (
	dryRunNone   dryRun = ""
	dryRunClient dryRun = "client"
	dryRunServer dryRun = "server"
)

func (d *dryRun) addFlag(cmd *cobra.Command) {
	cmd.Flags().Var(d, "dry-run", "Change nothing: client only prints, and server also has the cluster check each change.")
	cmd.Flags().Lookup("dry-run").NoOptDefVal = string(dryRunClient)
	completeWith(cmd, "dry-run", "none", string(dryRunClient), string(dryRunServer))
}

func (d *dryRun) String() string { return string(*d) }
func (d *dryRun) Type() string   { return "mode" }

func (d *dryRun) Set(value string) error {
	switch value {
	case "none", "false":
		*d = dryRunNone
	case "client", "true":
		*d = dryRunClient
	case "server":
		*d = dryRunServer
	default:
		return errors.New("it must be none, client or server")
	}
	return nil
}

// options returns the DryRun of a request's options.
func (d *dryRun) options() []string {
	if *d == dryRunNone {
		return nil
	}
	return []string{metav1.DryRunAll}
}

// suffix ends a line that reports a change.
func (d *dryRun) suffix() string {
	switch *d {
	case dryRunClient:
		return " (dry run)"
	case dryRunServer:
		return " (server dry run)"
	default:
		return ""
	}
}

// editor is what the commands share that change HPAs.
type editor struct {
	*environment
	*clients
	dryRun dryRun
	output outputFormat
}

// say tells a person, and keeps out of JSON and YAML.
func (e *editor) say(format string, args ...any) {
	if e.output == formatText {
		fmt.Fprintf(e.Out, format+"\n", args...)
	}
}

// changed reports a change, which a dry run has not made.
func (e *editor) changed(format string, args ...any) { e.say(format+e.dryRun.suffix(), args...) }
