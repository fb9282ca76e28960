package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

type releaseOptions struct {
	editor
	all, allNamespaces, keepTargets, strict bool

	// seen are the HPAs in the command's scope, as it leaves them.
	seen     []autoscalingv2.HorizontalPodAutoscaler
	releases []release
	// serverErr is set once our server has failed to answer, so that it is waited for only once.
	serverErr error
}

// release is an HPA that has been pointed back at its workload.
type release struct {
	hpa         *autoscalingv2.HorizontalPodAutoscaler
	scaleTarget string
}

func newReleaseCommand(env *environment) *cobra.Command {
	o := &releaseOptions{editor: editor{environment: env}}
	cmd := &cobra.Command{
		Use:   "release (hpa/NAME | --all | -A)",
		Short: "Point HPAs back at their workloads, also with the server down",
		Long: `Point HPAs back at their workloads, and delete the ScaleTargets that adopt made for them.

An adopted HPA carries its old reference, so this works while the Scalebridge server is down. One
that was written for a ScaleTarget from the start can be released only while the server answers.
It ends by listing the HPAs that are stranded, such as those of DeploymentConfigs and ScaleGroups.`,
		Example: `  # Undo one adoption
  kubectl scalebridge release hpa/web

  # The server is down: get every HPA moving again
  kubectl scalebridge release -A`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: env.completeFrom((*clients).hpaResource, "hpa/"),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	cmd.Flags().BoolVar(&o.all, "all", false, "Release every HPA in the namespace.")
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Release every HPA in the cluster.")
	cmd.Flags().BoolVar(&o.keepTargets, "keep-scaletarget", false, "Leave the ScaleTargets that adopt made.")
	addStrictFlag(cmd, &o.strict)
	o.dryRun.addFlag(cmd)
	o.output.addFlag(cmd)
	return cmd
}

func (o *releaseOptions) run(ctx context.Context, args []string) error {
	name, err := hpaName(args)
	if err != nil {
		return err
	}
	if (name != "") == (o.all || o.allNamespaces) {
		return errors.New("give either hpa/NAME, or --all for a namespace, or -A for the cluster")
	}
	if o.clients, err = o.connect(); err != nil {
		return err
	}
	if o.allNamespaces {
		o.namespace = metav1.NamespaceAll
	}
	if name == "" {
		err = o.releaseAll(ctx)
	} else {
		err = o.releaseNamed(ctx, name)
	}
	// Every HPA is moving again before anything waits for a server that may be down.
	var hpas []runtime.Object
	for _, r := range o.releases {
		o.tidy(ctx, r)
		hpas = append(hpas, r.hpa)
	}
	if o.output != formatText {
		err = errors.Join(err, o.output.printManifests(o.Out, hpas...))
	}
	stranded := o.stranded(ctx)
	o.listStranded(stranded)
	switch {
	case err != nil:
	case len(stranded) > 0 && o.strict:
		return errFindings
	case len(stranded)+len(o.releases) == 0 && name == "":
		fmt.Fprintln(o.ErrOut, "No HPA needs to be released.")
	}
	return err
}

func (o *releaseOptions) releaseNamed(ctx context.Context, name string) error {
	hpa, err := o.kube.AutoscalingV2().HorizontalPodAutoscalers(o.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	o.seen = append(o.seen, *hpa)
	if !concernsUs(hpa) {
		fmt.Fprintf(o.ErrOut, "hpa/%s is not adopted: it points at %s %s\n", name, hpa.Spec.ScaleTargetRef.Kind, hpa.Spec.ScaleTargetRef.Name)
		return nil
	}
	to, err := o.wayBack(ctx, hpa)
	if err != nil {
		return fmt.Errorf("hpa/%s cannot be released: %w", name, err)
	}
	return o.release(ctx, &o.seen[0], to)
}

// releaseAll goes on after a failure. An HPA that has nowhere to go back to is no failure.
func (o *releaseOptions) releaseAll(ctx context.Context) error {
	list, err := o.kube.AutoscalingV2().HorizontalPodAutoscalers(o.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	o.seen = list.Items
	var noted, others []*autoscalingv2.HorizontalPodAutoscaler
	for i := range list.Items {
		if _, adopted := adoptionOf(&list.Items[i]); adopted {
			noted = append(noted, &list.Items[i])
		} else if concernsUs(&list.Items[i]) {
			others = append(others, &list.Items[i])
		}
	}
	var errs []error
	for _, hpa := range slices.Concat(noted, others) {
		to, err := o.wayBack(ctx, hpa)
		if err != nil {
			o.warn("hpa/%s in %s stays as it is: %v", hpa.Name, hpa.Namespace, err)
			continue
		}
		errs = append(errs, o.release(ctx, hpa, to))
	}
	return errors.Join(errs...)
}

func concernsUs(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	return isOurs(kindOf(hpa.Spec.ScaleTargetRef).Group) || metav1.HasAnnotation(hpa.ObjectMeta, diagnose.AdoptedFromAnnotation)
}

// wayBack returns the reference that an HPA should have without our server.
func (o *releaseOptions) wayBack(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler) (reference, error) {
	ref := hpa.Spec.ScaleTargetRef
	if note, adopted := adoptionOf(hpa); adopted {
		return note.reference, nil
	}
	switch {
	case !isOurs(kindOf(ref).Group):
		return ref, nil // Someone has put the reference back, and only the note is left.
	case !isScaleTarget(ref):
		return ref, fmt.Errorf("it scales %s %s, which only Scalebridge serves", ref.Kind, ref.Name)
	}
	target, err := o.getScaleTarget(ctx, hpa.Namespace, ref.Name)
	if err == nil {
		_, err = o.ownScale(ctx, target)
	}
	if err != nil {
		return ref, fmt.Errorf("it has no note of an earlier reference, and ScaleTarget %s leads to none: %w", ref.Name, err)
	}
	return workloadOf(target), nil
}

// release also updates hpa, which is one of seen.
func (o *releaseOptions) release(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, to reference) error {
	released, err := o.repoint(ctx, hpa, to, nil, o.dryRun)
	if err != nil {
		return err
	}
	o.changed("horizontalpodautoscaler.autoscaling/%s in %s now points at %s %s", hpa.Name, hpa.Namespace, to.Kind, to.Name)
	o.disown(ctx, released)
	note, _ := adoptionOf(hpa)
	*hpa, o.releases = *released, append(o.releases, release{released, note.ScaleTarget})
	return nil
}

// tidy deletes the ScaleTarget that adopt made, unless something else has come to use it.
func (o *releaseOptions) tidy(ctx context.Context, r release) {
	if o.keepTargets || r.scaleTarget == "" {
		return
	}
	target, err := o.getScaleTarget(ctx, r.hpa.Namespace, r.scaleTarget)
	if madeByOthers := err == nil && target.Annotations[scalebridgev1.AdoptedForAnnotation] != r.hpa.Name; madeByOthers || apierrors.IsNotFound(err) {
		return
	}
	if err == nil {
		err = o.checkUnused(ctx, target, r.hpa.Name)
	}
	if err == nil {
		err = o.deleteScaleTarget(ctx, target, o.dryRun)
	}
	if err != nil {
		o.warn("ScaleTarget %s in %s is left, and does no harm: %v", r.scaleTarget, r.hpa.Namespace, err)
		return
	}
	o.changed("scaletarget.scalebridge.dev/%s in %s deleted", target.Name, target.Namespace)
}

func (o *releaseOptions) checkUnused(ctx context.Context, target *scalebridgev1.ScaleTarget, released string) error {
	hpas, err := o.kube.AutoscalingV2().HorizontalPodAutoscalers(target.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, hpa := range hpas.Items {
		if hpa.Name != released && pointsAt(&hpa, target.Name) {
			return fmt.Errorf("hpa/%s points at it", hpa.Name)
		}
	}
	groups, err := o.bridge.ScalebridgeV1().ScaleGroups(target.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	names := func(ref *scalebridgev1.TargetReference) bool {
		return ref != nil && ref.Kind == scaleTargetKind && ref.Name == target.Name
	}
	for _, group := range groups.Items {
		if names(group.Spec.MirrorTo) || slices.ContainsFunc(group.Spec.Members, func(m scalebridgev1.GroupMember) bool { return names(&m.TargetRef) }) {
			return fmt.Errorf("ScaleGroup %s uses it", group.Name)
		}
	}
	return nil
}

func (o *releaseOptions) getScaleTarget(ctx context.Context, namespace, name string) (*scalebridgev1.ScaleTarget, error) {
	if o.serverErr != nil {
		return nil, o.serverErr
	}
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	target, err := o.bridge.ScalebridgeV1().ScaleTargets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		o.serverErr = fmt.Errorf("the Scalebridge server does not answer: %w", err)
		return nil, o.serverErr
	}
	return target, err
}
