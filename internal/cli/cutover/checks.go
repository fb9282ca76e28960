package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/cli/gather"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// prepare converts the config and, unless a cutover is under way, names all that stands in the way of one.
func (c *Cutover) prepare(ctx context.Context, s *scene) error {
	if s.record != nil {
		c.pace = s.record.pace
	}
	if c.Step != nil {
		c.pace.Step = *c.Step
	}
	c.pace.StopFirst = c.StopFirst || c.pace.StopFirst && !c.Overlap
	serving, rollingOut, err := c.revisionsOf(ctx, s.dc)
	if err == nil && c.To == Deployment {
		err = c.convert(s, serving)
	}
	if err != nil || s.record.underWay() || s.arrived(c.To) {
		return err
	}

	templates := map[Kind]labels.Set{}
	if serving != nil {
		templates[Config] = serving.Spec.Template.Labels
	} else if s.dc.Spec.Template != nil {
		templates[Config] = labels.Merge(s.dc.Spec.Template.Labels, labels.Set{appsv1.ConfigPodLabel: c.Name})
	}
	if s.deploy != nil {
		templates[Deployment] = s.deploy.Spec.Template.Labels
	} else {
		templates[Deployment], _, _ = unstructured.NestedStringMap(c.converted[0].Object, "spec", "template", "metadata", "labels")
	}
	old, future := templates[c.To.other()], templates[c.To]
	errs := []error{
		c.checkWorkloads(s, rollingOut), c.checkWriters(ctx, s), c.checkOverlap(ctx, s), c.checkQuotas(ctx, s),
		c.checkServices(ctx, c.To, []labels.Set{old}, []labels.Set{future}), c.warnOfPolicies(ctx, old, future),
	}
	if mayAskCluster := !c.Rehearse || c.DryRun != nil; mayAskCluster && s.deploy == nil {
		errs = append(errs, c.create(ctx, step{}, []string{metav1.DryRunAll}))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("%w\nnothing was changed", err)
	}
	return nil
}

// revisionsOf returns the newest complete revision, and whether a newer one is being rolled out.
func (c *Cutover) revisionsOf(ctx context.Context, config *appsv1.DeploymentConfig) (serving *corev1.ReplicationController, rollingOut bool, err error) {
	all, err := revisions.List(ctx, c.Kube.CoreV1(), config)
	if err != nil {
		return nil, false, fmt.Errorf("listing the revisions: %w", err)
	}
	for _, rc := range all {
		phase := appsv1.RevisionPhase(rc.Annotations[appsv1.PhaseAnnotation])
		if phase == appsv1.RevisionComplete {
			serving = &rc
		}
		rollingOut = phase != appsv1.RevisionComplete && phase != appsv1.RevisionFailed
	}
	return serving, rollingOut, nil
}

func (c *Cutover) checkWorkloads(s *scene, rollingOut bool) error {
	var errs []error
	refuse := func(is bool, format string) {
		if is {
			errs = append(errs, fmt.Errorf(format, c.Name, c.Namespace))
		}
	}
	// OpenShift applies no count in a rollout or a pause.
	refuse(rollingOut, "dc/%[1]s is rolling out; wait for that:\n  oc rollout status dc/%[1]s -n %[2]s")
	refuse(s.dc.Spec.Paused, "dc/%[1]s is paused; resume it:\n  oc rollout resume dc/%[1]s -n %[2]s")
	refuse(s.dc.Spec.Test, "dc/%[1]s in %[2]s has spec.test, so it has no pods to move; convert its manifest with migrate")
	if bound := s.dc.Annotations[apps.MinReplicasAnnotation]; c.To == Deployment {
		refuse(bound != "" && bound != "0", "dc/%[1]s has a lower bound, so it cannot go to 0; remove that:\n  kubectl annotate dc/%[1]s -n %[2]s "+apps.MinReplicasAnnotation+"-")
		refuse(s.dc.Spec.MinReplicas != nil && *s.dc.Spec.MinReplicas > 0, "dc/%[1]s in %[2]s has spec.minReplicas, so it cannot go to 0; remove that")
		refuse(s.record != nil && s.record.Revision != s.revision,
			"dc/%[1]s has been rolled out since deployment/%[1]s was made from it; go back first:\n  kubectl scalebridge cutover dc/%[1]s -n %[2]s --undo")
	} else if s.deploy != nil {
		// A Deployment that is lowered in a rollout takes from each ReplicaSet, ready or not.
		refuse(c.pace.Step > 0 && s.deploy.Status.UpdatedReplicas < s.deploy.Status.Replicas,
			"deployment/%[1]s in %[2]s is rolling out; wait for that, or move all pods at once with --step=0")
		if s.deploy.Annotations["deployment.kubernetes.io/revision"] != "1" {
			c.Warn(c.nameOf(Deployment) + " has been rolled out since the cutover, and the config does not get those changes")
		}
	}
	return errors.Join(errs...)
}

// checkWriters looks for whoever would undo a step.
func (c *Cutover) checkWriters(ctx context.Context, s *scene) error {
	source := metav1.Object(s.dc)
	if c.To == Config {
		source = s.deploy
	}
	if tool := diagnose.DeployedBy(source); tool != "" {
		c.Warn(fmt.Sprintf("%s deploys %s, and will undo this at its next sync or upgrade: suspend it until the change is committed", tool, c.nameOf(c.To.other())))
	}
	var errs []error
	if owner := metav1.GetControllerOf(source); owner != nil {
		errs = append(errs, fmt.Errorf("%s is controlled by %s %s, which would start its pods again; make the change there", c.nameOf(c.To.other()), owner.Kind, owner.Name))
	}
	for _, a := range s.autoscalers {
		owner := metav1.GetControllerOf(a)
		if owner != nil && !slices.ContainsFunc(s.autoscalers, func(a autoscaler) bool { return a.GetKind() == owner.Kind && a.GetName() == owner.Name }) {
			errs = append(errs, fmt.Errorf("%s is controlled by %s %s, which would point it back; remove that first", a, owner.Kind, owner.Name))
		}
	}

	isSource := func(ref scalebridgev1.TargetReference) bool {
		return ref.Name == c.Name && ref.Cluster == "" && kindIn(ref.APIVersion, ref.Kind) == c.To.other()
	}
	targets, err := listAs[scalebridgev1.ScaleTarget](ctx, c, scalebridgev1.SchemeGroupVersion.WithResource("scaletargets"))
	errs = append(errs, err)
	for _, target := range targets {
		if isSource(target.Spec.TargetRef) {
			errs = append(errs, c.frontedBy(ctx, target.Name))
		}
	}
	groups, err := listAs[scalebridgev1.ScaleGroup](ctx, c, scalebridgev1.SchemeGroupVersion.WithResource("scalegroups"))
	errs = append(errs, err)
	for _, group := range groups {
		mirrors := group.Spec.MirrorTo != nil && isSource(*group.Spec.MirrorTo)
		if mirrors || slices.ContainsFunc(diagnose.LocalMembers(&group), isSource) {
			errs = append(errs, fmt.Errorf("ScaleGroup %s refers to %s; take it out of the group, and put %s in afterwards", group.Name, c.nameOf(c.To.other()), c.nameOf(c.To)))
		}
	}
	return errors.Join(errs...)
}

// frontedBy gives the way around a ScaleTarget, whose targetRef cannot be changed.
func (c *Cutover) frontedBy(ctx context.Context, target string) error {
	list, err := c.Kube.AutoscalingV2().HorizontalPodAutoscalers(c.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var commands string
	for _, hpa := range list.Items {
		if ref := hpa.Spec.ScaleTargetRef; ref.Kind == "ScaleTarget" && ref.Name == target {
			commands += fmt.Sprintf("\n  kubectl scalebridge release hpa/%s -n %s", hpa.Name, c.Namespace)
		}
	}
	return fmt.Errorf("ScaleTarget %s scales %s, and cannot be pointed elsewhere; remove it, and adopt its HPA again afterwards:%s\n  kubectl delete scaletarget/%[1]s -n %[4]s --ignore-not-found",
		target, c.nameOf(c.To.other()), commands, c.Namespace)
}

// checkOverlap has the user choose where a second set of pods may not start, or may spoil the first's data.
func (c *Cutover) checkOverlap(ctx context.Context, s *scene) error {
	if c.Overlap || c.pace.StopFirst || s.record != nil || s.config.replicas == 0 || s.dc.Spec.Template == nil {
		return nil
	}
	const choice = "; pass --stop-first, which means downtime, or --overlap if old and new pods can run side by side"
	for _, volume := range s.dc.Spec.Template.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := c.Kube.CoreV1().PersistentVolumeClaims(c.Namespace).Get(ctx, volume.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("reading the claim of volume %s: %w"+choice, volume.Name, err)
		}
		if modes := claim.Spec.AccessModes; !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany) {
			return fmt.Errorf("the pods mount the claim %s, which is %s"+choice, claim.Name, modes)
		}
	}
	// Several pods of one template already run side by side.
	if s.dc.Spec.Strategy.Type == appsv1.DeploymentStrategyTypeRecreate && s.config.replicas == 1 {
		return fmt.Errorf("%s has one pod and the strategy Recreate, so it never runs two"+choice, c.nameOf(Config))
	}
	return nil
}

// listAs lists a kind that the checks can do without.
func listAs[T any](ctx context.Context, c *Cutover, resource schema.GroupVersionResource) ([]T, error) {
	all, err := gather.List[T](ctx, c.Dynamic.Resource(resource).Namespace(c.Namespace))
	return all, c.excuse(ctx, resource, err)
}
