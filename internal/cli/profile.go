package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/cli/draft"
	"scalebridge.dev/scalebridge/internal/cli/gather"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

type profileOptions struct {
	*environment
	*clients
	mapper                       meta.RESTMapper
	resource, name, replicasPath string
}

func newProfileCommand(env *environment) *cobra.Command {
	o := &profileOptions{environment: env}
	cmd := &cobra.Command{
		Use:   "profile KIND/NAME",
		Short: "Draft a ScaleProfile from a live object",
		Long: `Draft a ScaleProfile from a live object. The count is guessed from the object and its CRD's schema,
and the selector from the pods that it owns. Comments mark each guess.

It prints the profile and the server's rights to the kind, ready to apply, and changes nothing.`,
		Example: `  # Draft it, read it, apply it
  kubectl scalebridge profile pipeline/video > profile.yaml
  kubectl apply -f profile.yaml

  # Take another of the counts that the draft lists
  kubectl scalebridge profile cache/sessions --replicas-path .spec.proxy.size`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var ok bool
			if o.resource, o.name, ok = objectArg(args, ""); !ok {
				return fmt.Errorf("%q is not one object; write KIND/NAME", strings.Join(args, " "))
			}
			if o.clients, err = o.connect(); err != nil {
				return err
			}
			if o.mapper, err = o.flags.ToRESTMapper(); err != nil {
				return err
			}
			return o.run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&o.replicasPath, "replicas-path", "", "The path of the count, as a draft spells it. Defaults to the likeliest.")
	return cmd
}

func (o *profileOptions) run(ctx context.Context) error {
	served, err := resolveKind(o.mapper, o.resource)
	if err != nil {
		return err
	}
	kind := served.GroupVersionKind.GroupKind()
	if served.Scope.Name() != meta.RESTScopeNameNamespace {
		return fmt.Errorf("%s is cluster-scoped, and a ScaleTarget can scale only what is in its own namespace", kind)
	}
	workload, err := gather.Workload(ctx, o.dynamic, o.mapper, served.Resource, types.NamespacedName{Namespace: o.namespace, Name: o.name}, func(err error) { o.warn("%v", err) })
	if err != nil {
		return err
	}
	if why := profiles.WhyNone(kind.Group, kind.Kind); why != "" {
		o.warn("%s has no built-in profile, on purpose. %s", kind.Kind, why)
	}
	builtIn, err := profiles.BuiltIn()
	if err != nil {
		return err
	}
	builtIn = slices.DeleteFunc(builtIn, func(p scalebridgev1.ScaleProfile) bool { return p.Spec.Group != kind.Group || p.Spec.Kind != kind.Kind })
	if len(builtIn) > 0 {
		o.warn("%s has a built-in profile (%s); beside a second one, new ScaleTargets have to name theirs", kind.Kind, strings.Join(profileNames(builtIn), ", "))
	}
	guess, err := draft.Guess(workload, o.replicasPath)
	if err != nil {
		return fmt.Errorf("%s %s: %w", kind.Kind, o.name, err)
	}
	text, err := guess.YAML()
	if err == nil {
		_, err = io.WriteString(o.Out, text)
	}
	return err
}

// resolveKind takes what kubectl get does: a kind, a plural or a short name, with or without a version and a group.
func resolveKind(mapper meta.RESTMapper, resource string) (*meta.RESTMapping, error) {
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(resource))
	kind, err := mapper.KindFor(unversioned.WithVersion(""))
	if err != nil && versioned != nil {
		kind, err = mapper.KindFor(*versioned)
	}
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster serves no kind %q; kubectl api-resources lists those that it does", resource)
	} else if err != nil {
		return nil, err
	}
	return mapper.RESTMapping(kind.GroupKind(), kind.Version)
}
