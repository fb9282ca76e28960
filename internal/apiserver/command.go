// Package apiserver puts the server together, from parts that each build on the one before:
//
//   - The base (wiring.go, pipeline.go) needs only the host cluster. It has the caches of pods and HPAs,
//     Events, the Lease, the serving certificate, the webhooks and the rollout guard.
//   - The API (api.go, store.go) adds etcd, admission, flow control, OpenAPI, and the kinds of scalebridge.dev.
//   - DeploymentConfigs (deploymentconfig.go) add their two groups and their controller.
//
// Start at run, in server.go. filters.go and webhooks.go list what a request can meet, and
// parts.go says when a part may be left out.
package apiserver

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"scalebridge.dev/scalebridge/internal/version"
)

// NewCommand returns the server's command line. The server runs until ctx ends.
func NewCommand(ctx context.Context) *cobra.Command {
	o := newOptions()
	command := &cobra.Command{
		Use:   "apiserver",
		Short: "Serve a correct autoscaling/v1 Scale for any workload",
		Long: "Scalebridge's aggregated API server. It serves DeploymentConfig, ScaleTarget, ScaleProfile and ScaleGroup,\n" +
			"so that a stock HorizontalPodAutoscaler can scale workloads whose own scale subresource is missing or wrong.\n" +
			"Its admission webhooks protect HPAs on other kinds, in labelled namespaces and under ScaleHolds.",
		Version:       version.Get(),
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.complete(); err != nil {
				return err
			}
			if err := o.validate(); err != nil {
				return err
			}
			return run(command.Context(), o)
		},
	}
	command.SetContext(ctx)
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; see --help", err)
	})
	command.SetVersionTemplate("Scalebridge {{.Version}}\n")
	command.CompletionOptions.DisableDefaultCmd = true
	command.AddCommand(newSnapshotCommand(), newRestoreCommand())
	o.addFlags(command.Flags())
	return command
}
