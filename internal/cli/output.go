package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// outputFormat is the value of -o.
type outputFormat string

const (
	formatText outputFormat = ""
	formatJSON outputFormat = "json"
	formatYAML outputFormat = "yaml"
)

func (f *outputFormat) addFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "Print json or yaml.")
	completeWith(cmd, "output", string(formatJSON), string(formatYAML))
}

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(value string) error {
	if *f = outputFormat(value); *f != formatJSON && *f != formatYAML {
		return errors.New("it must be json or yaml")
	}
	return nil
}

// print writes one value.
func (f *outputFormat) print(out io.Writer, value any) error {
	if *f == formatJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "    ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	data, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	return err
}

// printObjects writes what kubectl apply reads: YAML documents, or in JSON one object or a List.
func (f *outputFormat) printObjects(out io.Writer, objects ...any) error {
	if *f == formatJSON && len(objects) != 1 {
		return f.print(out, map[string]any{"apiVersion": "v1", "kind": "List", "items": append([]any{}, objects...)})
	}
	for i, object := range objects {
		if i > 0 {
			fmt.Fprintln(out, "---")
		}
		if err := f.print(out, object); err != nil {
			return err
		}
	}
	return nil
}

func completeWith(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
