package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	holdrules "scalebridge.dev/scalebridge/internal/hold/rules"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
	policyclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/policy/v1"
)

const holdPoll = 200 * time.Millisecond

var errNoHolds = errors.New("this cluster has no ScaleHolds; install or upgrade Scalebridge's chart")

type holdOptions struct {
	editor
	name, freeze, until, reason string
	atLeast                     int32
	duration, timeout           time.Duration
}

func newHoldCommand(env *environment) *cobra.Command {
	o := &holdOptions{editor: editor{environment: env}}
	cmd := &cobra.Command{
		Use:   "hold [hpa/NAME] (--at-least COUNT | --freeze decreases|all) [--for DURATION]",
		Short: "Put a floor under an HPA's count, or freeze it, without editing the HPA",
		Long: `Put a floor under an HPA's count, or freeze it, with a ScaleHold. Without an HPA, freeze the whole namespace.

It waits until the hold is in force. Run again, it replaces the hold that it made, which is how to
change or extend one. Floors and freezes are separate holds, and it replaces none that Git or anyone else made.`,
		Example: `  # At least 12 replicas for two hours
  kubectl scalebridge hold hpa/web --at-least 12 --for 2h --reason "sale"

  # No decrease in the namespace during an incident
  kubectl scalebridge hold -n shop --freeze decreases --for 30m

  # Print a hold for Git, and change nothing
  kubectl scalebridge hold hpa/web --at-least 12 --until 2030-01-02T06:00:00Z --dry-run -o yaml`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: env.completeFrom((*clients).hpaResource, "hpa/"),
		RunE: func(cmd *cobra.Command, args []string) error {
			spec, err := o.spec(cmd.Flags().Changed, time.Now())
			if err != nil {
				return err
			}
			return o.run(cmd.Context(), args, spec)
		},
	}
	flags := cmd.Flags()
	flags.Int32Var(&o.atLeast, "at-least", 0, "The floor. The count is raised to it, and load can take it higher.")
	flags.StringVar(&o.freeze, "freeze", "", "What autoscalers may not do: decreases, or all.")
	flags.DurationVar(&o.duration, "for", 0, "How long the hold lasts, such as 30m or 2h. Without this or --until, it lasts until unhold.")
	flags.StringVar(&o.until, "until", "", "When the hold ends, such as 2030-01-02T06:00:00Z.")
	flags.StringVar(&o.reason, "reason", "", "Why, for whoever finds the hold.")
	flags.StringVar(&o.name, "name", "", "The name of the ScaleHold. Defaults to the HPA's, or to namespace, followed by -floor or -freeze.")
	flags.DurationVar(&o.timeout, "timeout", time.Minute, "How long to wait until the hold is in force. With 0 it does not wait.")
	o.dryRun.addFlag(cmd)
	o.output.addFlag(cmd)
	completeWith(cmd, "freeze", "decreases", "all")
	cmd.MarkFlagsMutuallyExclusive("for", "until")
	return cmd
}

// spec returns what the flags say, which is all but the target.
func (o *holdOptions) spec(given func(flag string) bool, now time.Time) (spec policyv1.ScaleHoldSpec, err error) {
	spec.Reason = o.reason
	for _, freeze := range []policyv1.Freeze{policyv1.FreezeDecreases, policyv1.FreezeAll} {
		if strings.EqualFold(o.freeze, string(freeze)) {
			spec.Freeze = freeze
		}
	}
	end := now.Add(o.duration)
	if given("until") {
		if end, err = time.Parse(time.RFC3339, o.until); err != nil {
			return spec, fmt.Errorf("--until must be a time with its zone, such as 2030-01-02T06:00:00Z, not %q", o.until)
		}
	}
	ends := given("for") || given("until")
	switch {
	case given("freeze") && spec.Freeze == "":
		return spec, fmt.Errorf("--freeze must be decreases or all, not %q", o.freeze)
	case given("at-least") && o.atLeast < 1:
		return spec, fmt.Errorf("--at-least must be 1 or more, not %d", o.atLeast)
	case !given("at-least") && spec.Freeze == "":
		return spec, errors.New("say what to hold: --at-least COUNT, or --freeze decreases or all")
	case ends && !end.After(now):
		return spec, fmt.Errorf("--for or --until would end the hold at %s, which is not in the future", end.UTC().Format(time.RFC3339))
	}
	if given("at-least") {
		spec.MinReplicas = &o.atLeast
	}
	if ends {
		// A time is stored to the second, and the hold must not be shorter than was asked.
		spec.Until = new(metav1.NewTime(end.Add(time.Second - 1).Truncate(time.Second)))
	}
	return spec, nil
}

// heldTarget returns what the HPA on a command line scales, and its name. Without one, both are zero.
func (e *editor) heldTarget(ctx context.Context, args []string) (*policyv1.WorkloadReference, string, error) {
	name, err := hpaName(args)
	if err != nil {
		return nil, "", err
	}
	if e.clients, err = e.connect(); err != nil || name == "" {
		return nil, "", err
	}
	hpa, err := e.kube.AutoscalingV2().HorizontalPodAutoscalers(e.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, "", err
	}
	ref := hpa.Spec.ScaleTargetRef
	return &policyv1.WorkloadReference{APIVersion: cmp.Or(ref.APIVersion, "v1"), Kind: ref.Kind, Name: ref.Name}, name, nil
}

func (c *clients) holds() policyclient.ScaleHoldInterface {
	return c.bridge.PolicyV1().ScaleHolds(c.namespace)
}

func (o *holdOptions) run(ctx context.Context, args []string, spec policyv1.ScaleHoldSpec) (err error) {
	if len(args) == 0 && spec.MinReplicas != nil {
		return errors.New("--at-least is for one workload, so name its HPA: hpa/NAME")
	}
	var hpa string
	if spec.TargetRef, hpa, err = o.heldTarget(ctx, args); err != nil {
		return err
	}
	suffix := "-freeze"
	if spec.MinReplicas != nil {
		suffix = "-floor"
	}
	wanted := &policyv1.ScaleHold{ObjectMeta: metav1.ObjectMeta{Namespace: o.namespace, Name: cmp.Or(o.name, cmp.Or(hpa, "namespace")+suffix)}, Spec: spec}
	stored, err := o.write(ctx, wanted)
	if err != nil {
		return err
	}
	if spec.Until == nil {
		o.warn("this hold has no end; remove it with: kubectl scalebridge unhold -n %s hold/%s", o.namespace, wanted.Name)
	}
	if o.dryRun == dryRunNone && o.timeout > 0 {
		err = o.awaitForce(ctx, stored)
	}
	if o.output != formatText {
		return errors.Join(err, o.output.printManifests(o.Out, wanted))
	}
	return err
}

func (o *holdOptions) write(ctx context.Context, wanted *policyv1.ScaleHold) (*policyv1.ScaleHold, error) {
	if o.dryRun == dryRunClient {
		o.changed("scalehold/%s created", wanted.Name)
		return wanted, nil
	}
	stored, err := o.holds().Create(ctx, wanted, metav1.CreateOptions{FieldManager: fieldManager, DryRun: o.dryRun.options()})
	switch {
	case err == nil:
		o.changed("scalehold/%s created", wanted.Name)
		return stored, nil
	case apierrors.IsNotFound(err) && !strings.Contains(err.Error(), "namespaces"):
		return nil, errNoHolds
	case !apierrors.IsAlreadyExists(err):
		return nil, err
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		old, err := o.holds().Get(ctx, wanted.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if manager := otherManagerOf(old); manager != "" || !holdrules.NamesTheSame(old.Spec.TargetRef, wanted.Spec.TargetRef) {
			return fmt.Errorf("scalehold/%s exists, and %s; give this one another --name", old.Name, cmp.Or(manager, "is for another target"))
		}
		old.Spec = wanted.Spec
		stored, err = o.holds().Update(ctx, old, metav1.UpdateOptions{FieldManager: fieldManager, DryRun: o.dryRun.options()})
		return err
	})
	if err == nil {
		o.changed("scalehold/%s replaced", wanted.Name)
	}
	return stored, err
}

// otherManagerOf reads like "was written by argocd-controller". It is empty for a hold that the plugin has made.
func otherManagerOf(h *policyv1.ScaleHold) string {
	if slices.ContainsFunc(h.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldManager }) {
		return ""
	}
	for _, entry := range h.ManagedFields {
		if entry.Subresource == "" {
			return "was written by " + entry.Manager
		}
	}
	return "was not made by this command"
}

func (o *holdOptions) awaitForce(ctx context.Context, h *policyv1.ScaleHold) error {
	err := wait.PollUntilContextTimeout(ctx, holdPoll, o.timeout, true, func(ctx context.Context) (bool, error) {
		latest, err := o.holds().Get(ctx, h.Name, metav1.GetOptions{})
		if err == nil {
			h = latest
		}
		return holdrules.ConditionOf(h).Reason != "", err
	})
	switch condition := holdrules.ConditionOf(h); {
	case condition.Status == metav1.ConditionTrue:
		until := ""
		if h.Spec.Until != nil {
			until = ", until " + h.Spec.Until.UTC().Format(time.RFC3339)
		}
		o.say("It is in force%s: it %s.", until, printable(condition.Message))
		return nil
	case condition.Reason != "":
		return fmt.Errorf("scalehold/%s is there, but not in force (%s): %s", h.Name, condition.Reason, printable(condition.Message))
	case wait.Interrupted(err):
		return fmt.Errorf("scalehold/%s is there, but no Scalebridge server has put it in force within %s; check the server's pods", h.Name, o.timeout)
	default:
		return err
	}
}
