package knative

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/knative/serving"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
)

var podAutoscalers = schema.GroupVersionResource{Group: "autoscaling.internal.knative.dev", Version: "v1alpha1", Resource: "podautoscalers"}

// observed is a Revision with its parts, as the host has them now.
type observed struct {
	facts
	revision   *serving.Revision
	deployment *appsv1.Deployment
	// autoscaler is nil while Knative is making it.
	autoscaler *unstructured.Unstructured
}

func (c *Controller) sync(ctx context.Context, name cache.ObjectName) error {
	if !c.worthReading(ctx, name) {
		return nil
	}
	r, err := c.records.get(ctx, name)
	if err != nil {
		return err
	}
	o, err := c.observe(ctx, name, r)
	if ignoreNotFound(err) != nil {
		return err
	}
	d := decision{action: forget}
	if o != nil {
		d = decide(time.Now(), o.facts)
	}
	switch {
	case d.action == retire:
		return c.retire(ctx, o, d.why)
	case d.action == restore:
		return c.restore(ctx, o, d.why)
	case d.action == forget && r != nil:
		return c.records.delete(ctx, name)
	case d.after > 0:
		c.loop.AddAfter(name, d.after)
	}
	return nil
}

// observe returns nil, perhaps with NotFound, unless the Revision exists and has a Deployment.
func (c *Controller) observe(ctx context.Context, name cache.ObjectName, r *record) (*observed, error) {
	live, err := c.Dynamic.Resource(serving.Revisions).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil || live.GetDeletionTimestamp() != nil {
		return nil, err
	}
	rev := serving.NewRevision(live)
	if r != nil && r.UID != rev.UID {
		// Deleting the record queues this namesake again.
		return nil, nil
	}
	o := &observed{revision: rev, facts: facts{labelled: c.labelled(name.Namespace), reserve: rev.Reserve, reservedAt: rev.ReservedAt, record: r}}
	if o.labelled {
		// Those that the watch does not have yet queue the ones that they supersede as they come.
		watch, _ := c.watches.Get(ctx, serving.Revisions, name.Namespace)
		for _, other := range revisionsIn(watch, name.Namespace) {
			if other.Supersedes(rev) {
				o.successor = max(o.successor, other.Name)
			}
		}
	}

	if o.autoscaler, err = c.Dynamic.Resource(podAutoscalers).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{}); ignoreNotFound(err) != nil {
		return nil, err
	}
	var deployment string
	// One that is being replaced was unreachable when the record was made.
	if o.unreachable = r != nil; o.autoscaler != nil {
		reachability, _, _ := unstructured.NestedString(o.autoscaler.Object, "spec", "reachability")
		o.unreachable = reachability == "Unreachable"
		deployment, _, _ = unstructured.NestedString(o.autoscaler.Object, "spec", "scaleTargetRef", "name")
	}
	if r != nil {
		deployment = r.Deployment
	}
	if deployment == "" {
		c.loop.AddAfter(name, reachabilityPoll)
		return nil, nil
	}
	if o.deployment, err = c.Host.AppsV1().Deployments(name.Namespace).Get(ctx, deployment, metav1.GetOptions{}); err != nil || !metav1.IsControlledBy(o.deployment, rev) {
		return nil, err
	}
	o.replicas = ptr.Deref(o.deployment.Spec.Replicas, 1)
	hpa, err := c.HPAs.HorizontalPodAutoscalers(name.Namespace).Get(name.Name)
	hpaExempt := err == nil && optin.Knative.Exempts(hpa)
	o.exempt = rev.Exempt || optin.Knative.Exempts(o.deployment) || hpaExempt
	if o.replicas == 0 || !o.reserve {
		return o, nil
	}

	// The cache has no container's state.
	own, err := c.Host.CoreV1().Pods(name.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(o.deployment.Spec.Selector)})
	if err != nil {
		return nil, err
	}
	o.pods = own.Items
	var config serving.Config
	if found, err := c.Host.CoreV1().ConfigMaps(serving.ConfigNamespace).Get(ctx, serving.ConfigName, metav1.GetOptions{}); err == nil {
		config = found.Data
	} else if ignoreNotFound(err) != nil {
		return nil, err
	}
	o.window, o.keepsOnePod = config.WindowOf(rev), config.KeepsOnePod(rev)
	return o, nil
}

func (c *Controller) retire(ctx context.Context, o *observed, why string) error {
	var err error
	if o.record == nil {
		// Without a record, nothing would undo the write.
		o.record = &record{UID: o.revision.UID, Deployment: o.deployment.Name, Action: retire}
		err = c.records.save(ctx, cache.MetaObjectToName(o.revision), o.record)
	} else if o.record.Action == retire && o.record.Writes > 0 {
		// Where pods crashed under load no metric follows, and the autoscaler insists on its last count.
		err = c.resetAutoscaler(ctx, o)
	}
	if err != nil {
		return err
	}
	return c.write(ctx, o, retire, 0, corev1.EventTypeWarning, why)
}

func (c *Controller) restore(ctx context.Context, o *observed, why string) error {
	// An autoscaler that is inactive takes the count back, and one that is activating has spent some of its progress deadline with no pod.
	if err := c.resetAutoscaler(ctx, o); err != nil {
		return err
	}
	return c.write(ctx, o, restore, 1, corev1.EventTypeNormal, why)
}

// resetAutoscaler has Knative replace a PodAutoscaler that is not active. One of the HPA class always is.
func (c *Controller) resetAutoscaler(ctx context.Context, o *observed) error {
	if o.autoscaler == nil {
		return nil
	}
	if active := serving.ConditionOf(o.autoscaler, "Active"); active != metav1.ConditionFalse && active != metav1.ConditionUnknown {
		return nil
	}
	options := metav1.NewPreconditionDeleteOptions(string(o.autoscaler.GetUID()))
	return ignoreNotFound(c.Dynamic.Resource(podAutoscalers).Namespace(o.revision.Namespace).Delete(ctx, o.revision.Name, *options))
}

// write scales the Deployment, unless its count has changed since the decision. It then reports and records that.
func (c *Controller) write(ctx context.Context, o *observed, a action, replicas int32, eventType, why string) error {
	deployments := c.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(o.deployment.Namespace)
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		scale, err := scaleclient.Get(ctx, deployments, o.deployment.Name)
		if err != nil {
			return err
		}
		if scale.UID != o.deployment.UID || scale.Spec.Replicas != o.replicas {
			return fmt.Errorf("the Deployment %s changed while it was being scaled", o.deployment.Name)
		}
		scale.Spec.Replicas = replicas
		_, err = scaleclient.Update(ctx, deployments, scale, metav1.UpdateOptions{})
		return err
	}); err != nil {
		return err
	}
	if o.record.wrote(time.Now(), a); o.record.Writes > 1 {
		why += ". The count was written back before, so each try waits longer"
	}
	rev := o.revision
	c.Recorder.Eventf(&corev1.ObjectReference{APIVersion: serving.Revisions.GroupVersion().String(), Kind: "Revision", Namespace: rev.Namespace, Name: rev.Name, UID: rev.UID},
		eventType, "Revision"+string(a), "Scaled the Deployment %s from %d to %d: %s", o.deployment.Name, o.replicas, replicas, why)
	return c.records.save(ctx, cache.MetaObjectToName(rev), o.record)
}
