package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/hparef"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

type adoptOptions struct {
	editor
	name, profile, component, replicasPath, selector string
	timeout                                          time.Duration
}

func newAdoptCommand(env *environment) *cobra.Command {
	o := &adoptOptions{editor: editor{environment: env}}
	cmd := &cobra.Command{
		Use:   "adopt hpa/NAME",
		Short: "Put a ScaleTarget between an HPA and its workload",
		Long: `Put a ScaleTarget between an HPA and its workload, which gives the workload a correct Scale and
the rollout guard.

The HPA is repointed only once the ScaleTarget's Scale shows the present count. It stays the same
object, so it keeps its history. Its old reference is noted on it, for release.`,
		Example: `  # Guard a Deployment against the count that a rollout inflates
  kubectl scalebridge adopt hpa/web

  # Scale one worker group of a RayCluster
  kubectl scalebridge adopt hpa/train --component gpu

  # Print both objects for Git, and change nothing
  kubectl scalebridge adopt hpa/web --dry-run=client -o yaml`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: env.completeFrom((*clients).hpaResource, "hpa/"),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.name, "name", "", "The name of the ScaleTarget. Defaults to the HPA's.")
	flags.StringVar(&o.profile, "profile", "", "The ScaleProfile to use, if not just one fits.")
	flags.StringVar(&o.component, "component", "", "The part of the workload to scale, where it has several.")
	flags.StringVar(&o.replicasPath, "replicas-path", "", "The JSONPath of the count, for a kind without a profile or a scale subresource.")
	flags.StringVar(&o.selector, "pod-selector", "", "The label selector of the workload's pods, for a kind that gives none.")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Second, "How long to wait for the ScaleTarget's Scale.")
	o.dryRun.addFlag(cmd)
	o.output.addFlag(cmd)
	completeWith(cmd, "profile", builtInProfileNames()...)
	return cmd
}

func (o *adoptOptions) run(ctx context.Context, args []string) error {
	name, err := hpaName(args)
	if err != nil {
		return err
	}
	if name == "" {
		return errors.New("name the HPA to adopt: hpa/NAME")
	}
	if _, err := labels.Parse(o.selector); err != nil {
		return fmt.Errorf("--pod-selector: %w", err)
	}
	if o.clients, err = o.connect(); err != nil {
		return err
	}
	hpa, err := o.kube.AutoscalingV2().HorizontalPodAutoscalers(o.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	switch ref := hpa.Spec.ScaleTargetRef; {
	case isScaleTarget(ref):
		return o.reportAdopted(ctx, hpa)
	case isOurs(kindOf(ref).Group):
		return fmt.Errorf("hpa/%s points at %s %s, which Scalebridge already serves and guards; there is nothing to adopt", name, ref.Kind, ref.Name)
	}
	wanted := o.scaleTargetFor(hpa)
	o.warnOfOwners(ctx, hpa, wanted)

	target, created, err := o.ensure(ctx, wanted)
	if err != nil {
		return err
	}
	adopted, err := o.switchOver(ctx, hpa, target)
	if err != nil {
		return o.withdraw(ctx, hpa, target, created, err)
	}
	return o.print(target, adopted)
}

func (o *adoptOptions) reportAdopted(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler) error {
	name := hpa.Spec.ScaleTargetRef.Name
	target, err := o.bridge.ScalebridgeV1().ScaleTargets(hpa.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("hpa/%s already points at ScaleTarget %s, which cannot be read; release the HPA first: %w", hpa.Name, name, err)
	}
	o.say("hpa/%s already points at ScaleTarget %s", hpa.Name, name)
	o.disown(ctx, hpa) // An earlier run may have left its field manager on the HPA.
	return o.print(target, hpa)
}

func (o *adoptOptions) scaleTargetFor(hpa *autoscalingv2.HorizontalPodAutoscaler) *scalebridgev1.ScaleTarget {
	ref := hpa.Spec.ScaleTargetRef
	if mended, stale := hparef.Mend(ref.APIVersion, ref.Kind, openshiftappsv1.SchemeGroupVersion.String()); stale {
		ref.APIVersion = mended
	}
	target := &scalebridgev1.ScaleTarget{
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(o.name, hpa.Name), Namespace: hpa.Namespace, Annotations: map[string]string{scalebridgev1.AdoptedForAnnotation: hpa.Name}},
		Spec: scalebridgev1.ScaleTargetSpec{
			TargetRef: scalebridgev1.TargetReference{APIVersion: cmp.Or(ref.APIVersion, "v1"), Kind: ref.Kind, Name: ref.Name},
			Profile:   o.profile,
			Component: o.component,
		},
	}
	if o.replicasPath != "" || o.selector != "" {
		target.Spec.Mapping = &scalebridgev1.Mapping{ReplicasPath: o.replicasPath}
	}
	if o.selector != "" {
		target.Spec.Mapping.Selector = strconv.Quote(o.selector)
	}
	return target
}

// ensure creates the ScaleTarget, or finds it where an earlier run or its user has made it.
func (o *adoptOptions) ensure(ctx context.Context, wanted *scalebridgev1.ScaleTarget) (target *scalebridgev1.ScaleTarget, created bool, err error) {
	if o.dryRun != dryRunClient {
		targets := o.bridge.ScalebridgeV1().ScaleTargets(wanted.Namespace)
		target, err = targets.Create(ctx, wanted, metav1.CreateOptions{FieldManager: fieldManager, DryRun: o.dryRun.options()})
		switch {
		case apierrors.IsAlreadyExists(err):
			if target, err = targets.Get(ctx, wanted.Name, metav1.GetOptions{}); err == nil {
				err = checkReusable(target, wanted)
			}
			if err == nil {
				o.say("scaletarget.scalebridge.dev/%s unchanged", target.Name)
			}
			return target, false, err
		case apierrors.IsNotFound(err):
			return nil, false, fmt.Errorf("this cluster does not serve ScaleTargets; install Scalebridge with its API first: %w%s", err, o.labelOffer(ctx, wanted))
		case err != nil:
			return nil, false, fmt.Errorf("creating ScaleTarget %s: %w", wanted.Name, err)
		}
		wanted = target
	}
	o.changed("scaletarget.scalebridge.dev/%s created", wanted.Name)
	return wanted, o.dryRun == dryRunNone, nil
}

func checkReusable(existing, wanted *scalebridgev1.ScaleTarget) error {
	has, wants := workloadOf(existing), workloadOf(wanted)
	if kindOf(has).GroupKind() != kindOf(wants).GroupKind() || has.Name != wants.Name {
		return fmt.Errorf("ScaleTarget %s exists and stands for %s %s; choose another name with --name", existing.Name, has.Kind, has.Name)
	}
	mapping, asked := cmp.Or(existing.Spec.Mapping, &scalebridgev1.Mapping{}), cmp.Or(wanted.Spec.Mapping, &scalebridgev1.Mapping{})
	for _, option := range []struct{ field, has, wants string }{
		{"component", existing.Spec.Component, wanted.Spec.Component},
		{"profile", existing.Spec.Profile, wanted.Spec.Profile},
		{"mapping.replicasPath", mapping.ReplicasPath, asked.ReplicasPath},
		{"mapping.selector", mapping.Selector, asked.Selector},
	} {
		if option.wants != "" && option.wants != option.has {
			return fmt.Errorf("ScaleTarget %s exists, and its spec.%s is %q; choose another name with --name", existing.Name, option.field, option.has)
		}
	}
	return nil
}

func (o *adoptOptions) switchOver(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, target *scalebridgev1.ScaleTarget) (*autoscalingv2.HorizontalPodAutoscaler, error) {
	if o.dryRun == dryRunNone {
		scale, err := o.awaitScale(ctx, target, o.timeout)
		if err != nil {
			return nil, err
		}
		o.say("its Scale shows the present count, %d, and selects %s", scale.Spec.Replicas, scale.Status.Selector)
	}
	to := reference{APIVersion: scalebridgev1.SchemeGroupVersion.String(), Kind: scaleTargetKind, Name: target.Name}
	adopted, err := o.repoint(ctx, hpa, to, &adoption{workloadOf(target), target.Name}, o.dryRun)
	if err == nil {
		o.changed("horizontalpodautoscaler.autoscaling/%s now points at ScaleTarget %s", hpa.Name, target.Name)
		o.disown(ctx, adopted)
	}
	return adopted, err
}

// withdraw deletes the ScaleTarget of an adoption that failed, also after an interrupt.
func (o *adoptOptions) withdraw(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, target *scalebridgev1.ScaleTarget, created bool, cause error) error {
	if !created {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), serverTimeout)
	defer cancel()
	// A write whose answer was lost may have gone through, and the HPA then needs its ScaleTarget.
	latest, err := o.kube.AutoscalingV2().HorizontalPodAutoscalers(hpa.Namespace).Get(ctx, hpa.Name, metav1.GetOptions{})
	unknown := err != nil && !apierrors.IsNotFound(err)
	if repointed := err == nil && pointsAt(latest, target.Name); repointed || unknown {
		return fmt.Errorf("%w\nScaleTarget %s stays, since the HPA may point at it; run the command again", cause, target.Name)
	}
	if err := o.deleteScaleTarget(ctx, target, dryRunNone); err != nil {
		return errors.Join(cause, err)
	}
	return fmt.Errorf("%w\nhpa/%s is as it was, and the ScaleTarget is deleted again", cause, hpa.Name)
}

func (o *adoptOptions) print(objects ...runtime.Object) error {
	if o.output == formatText {
		return nil
	}
	return o.output.printManifests(o.Out, objects...)
}
