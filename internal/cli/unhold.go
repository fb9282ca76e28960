package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	holdrules "scalebridge.dev/scalebridge/internal/hold/rules"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

type unholdOptions struct{ editor }

func newUnholdCommand(env *environment) *cobra.Command {
	o := &unholdOptions{editor{environment: env}}
	cmd := &cobra.Command{
		Use:   "unhold [hpa/NAME | hold/NAME]",
		Short: "End the holds on an HPA's count at once",
		Long: `Delete the ScaleHolds on what an HPA scales, or one by its name. Without either, delete those on the whole namespace.

The count can then fall at the HPA's next poll. To let it down gently, run hold again with --for 1s:
a hold that expires keeps the count for the HPA's scale-down window. With -o, it prints what it has deleted.`,
		Example: `  # End the floor and the freeze of one HPA
  kubectl scalebridge unhold hpa/web

  # End the freeze of a namespace
  kubectl scalebridge unhold -n shop`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: env.completeFrom((*clients).hpaResource, "hpa/"),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.dryRun.addFlag(cmd)
	o.output.addFlag(cmd)
	return cmd
}

func (o *unholdOptions) run(ctx context.Context, args []string) error {
	what := "the whole namespace"
	resource, name, ok := objectArg(args, "hpa")
	byName := ok && isType(resource, "hold", "holds", "scalehold", "scaleholds")
	if byName {
		args = nil
	}
	target, hpa, err := o.heldTarget(ctx, args)
	if err != nil {
		return err
	} else if hpa != "" {
		what = "hpa/" + hpa
	}
	list, err := o.holds().List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return errNoHolds
	} else if err != nil {
		return err
	}

	var deleted []runtime.Object
	var left []string
	var errs []error
	for _, h := range list.Items {
		if chosen := h.Name == name; byName && !chosen || !byName && !holdrules.NamesTheSame(h.Spec.TargetRef, target) {
			if applies := h.Spec.TargetRef == nil || target == nil; applies && !byName && holdrules.IsActive(&h) {
				left = append(left, "hold/"+h.Name)
			}
		} else if err := o.delete(ctx, &h); err != nil {
			errs = append(errs, err)
		} else {
			deleted = append(deleted, &h)
		}
	}
	if byName && !slices.ContainsFunc(list.Items, func(h policyv1.ScaleHold) bool { return h.Name == name }) {
		return fmt.Errorf("namespace %s has no ScaleHold %q", o.namespace, name)
	}
	if len(deleted)+len(errs) == 0 {
		o.say("No hold in %s names %s.", o.namespace, what)
	}
	if len(left) > 0 {
		o.warn("still in force: %s", strings.Join(left, ", "))
	}
	if o.output != formatText {
		errs = append(errs, o.output.printManifests(o.Out, deleted...))
	}
	return errors.Join(errs...)
}

func (o *unholdOptions) delete(ctx context.Context, h *policyv1.ScaleHold) error {
	if o.dryRun != dryRunClient {
		err := o.holds().Delete(ctx, h.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &h.UID}, DryRun: o.dryRun.options()})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	o.changed("scalehold/%s deleted", h.Name)
	if manager := otherManagerOf(h); manager != "" {
		o.warn("scalehold/%s %s; if it is in Git, remove it there too, or it will come back", h.Name, printable(manager))
	}
	return nil
}
