package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/bounds"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// View is a ScaleTarget's count at one moment.
type View struct {
	// UID and Version are the target's.
	UID, Version string
	// Replicas is the desired count, and StatusReplicas the number that exist.
	Replicas, StatusReplicas int32
	Selector                 labels.Selector
	// Limits are those of the ScaleTarget and of the target together.
	Limits         bounds.Limits
	RevisionLabels []string
	ReadOnly       bool
	// PodsPerReplica is the number of selected pods for each 1 of the count.
	PodsPerReplica int32
	// Unset is true if the target has left its count to someone else, so that Replicas is the observed count.
	Unset bool
	// Written is the count that Update has left in the target. It differs from Replicas only by effectiveReplicas.
	Written int32

	// reading is in the ScaleTarget's unit.
	reading    *mapping.Reading
	binding    *binding
	evaluation *evaluation
	cached     bool
}

// Read returns the view of a ScaleTarget's target, or a NotReadyError.
func (c *Client) Read(ctx context.Context, target *scalebridgev1.ScaleTarget) (*View, error) {
	b, err := c.bind(ctx, target)
	if err != nil {
		return nil, err
	}
	return b.read(ctx)
}

// These are in the Field of a stored CountSource.
const (
	ownScale      = "/scale"
	stepSeparator = " * "
)

// Source identifies the count that the view shows.
func (v *View) Source() scalebridgev1.CountSource {
	source := scalebridgev1.CountSource{UID: types.UID(v.UID), Field: ownScale}
	if location := v.evaluation.reading.Location; location != nil {
		source.Field = location.String()
	} else if v.ReadOnly {
		source.Field = "replicasExpression"
	}
	if step := v.reading.Step(); step > 1 {
		source.Field += fmt.Sprint(stepSeparator, step)
	}
	return source
}

// Blank reports whether the target's count is absent or 0, whatever its operator makes of that.
func (v *View) Blank() bool { return v.reading.Blank }

// Stores reports whether the target holds a count, although its operator may run another: 0, while it is suspended.
func (v *View) Stores(count int32) bool {
	return !v.Unset && !v.reading.Absent && v.reading.AsStored == v.reading.Stored(count)
}

// Refresh reads the target again, from the host.
func (v *View) Refresh(ctx context.Context) (*View, error) { return v.binding.readLive(ctx) }

// Recount returns the same view with the pods counted again.
func (v *View) Recount(ctx context.Context) (*View, error) {
	return v.binding.view(ctx, v.evaluation, v.cached)
}

// Unwatched reports whether a ScaleTarget's target could change without OnChange telling of it.
func (c *Client) Unwatched(ctx context.Context, target *scalebridgev1.ScaleTarget) bool {
	b, err := c.bind(ctx, target)
	return err == nil && (b.watch == nil || !b.watch.healthy())
}

func (b *binding) read(ctx context.Context) (*View, error) {
	held := b.watch.get(ctx, b.name())
	if held == nil {
		// Absence is never taken from memory: the target may have been created a moment ago.
		return b.readLive(ctx)
	}
	if e := held.recall(b); e != nil {
		return b.view(ctx, e, true)
	}
	if b.mapping.UsesOwnScale() {
		// That Scale is made of the object alone, so the result is then kept for this version.
		return b.readLive(ctx)
	}
	decoded, err := held.decode()
	if err != nil {
		return nil, err
	}
	e := b.evaluate(decoded, held.claims, nil)
	held.remember(b, e)
	return b.view(ctx, e, true)
}

func (b *binding) readLive(ctx context.Context) (*View, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	view, err := b.fetch(ctx)
	if errors.Is(err, errMoved) {
		view, err = b.fetch(ctx)
	}
	if err != nil {
		return nil, AsNotReady(err)
	}
	return view, nil
}

func (b *binding) fetch(ctx context.Context) (*View, error) {
	var obj *unstructured.Unstructured
	var own *autoscalingv1.Scale
	var err error
	if b.mapping.ReadsObject() {
		if obj, err = b.resource().Get(ctx, b.name().Name, metav1.GetOptions{}); err != nil {
			return nil, b.explain(ctx, err, false)
		}
	}
	// The evaluation tells of a component that does not exist, which says more than a missing subresource.
	if b.mapping.UsesOwnScale() && b.mapping.CheckComponent(obj, b.target.Spec.Component) == nil {
		if own, err = scaleclient.Get(ctx, b.resource(), b.name().Name); err != nil {
			// The host checks the right to a subresource before it finds that there is none.
			if apierrors.IsForbidden(err) && !b.kind.HasScale {
				err = apierrors.NewNotFound(b.kind.Resource.GroupResource(), b.name().Name)
			}
			return nil, b.explain(ctx, err, true)
		}
	}
	return b.absorb(ctx, obj, own)
}

// absorb evaluates what the host has just returned, and lets later reads profit from it.
func (b *binding) absorb(ctx context.Context, obj *unstructured.Unstructured, own *autoscalingv1.Scale) (*View, error) {
	var claims []metav1.ManagedFieldsEntry
	var compact func() *object
	if obj != nil {
		claims = trim(obj)
		compact = func() *object {
			o, _ := newObject(obj, claims) // Without a copy, reads are live until the watch has caught up.
			return o
		}
	}
	e := b.evaluate(obj, claims, own)
	if b.watch == nil {
		return b.view(ctx, e, false)
	}
	if obj != nil && own != nil && obj.GetResourceVersion() != own.GetResourceVersion() {
		b.watch.observe(b.name(), own.GetResourceVersion(), nil)
	} else if held := b.watch.observe(b.name(), e.version, compact); held != nil {
		held.remember(b, e)
	}
	return b.view(ctx, e, false)
}

func (b *binding) evaluate(obj *unstructured.Unstructured, claims []metav1.ManagedFieldsEntry, own *autoscalingv1.Scale) *evaluation {
	e := &evaluation{mapping: b.mapping, component: b.target.Spec.Component, claims: claims, own: own}
	if e.reading, e.err = b.mapping.Read(obj, own, e.component); e.err != nil {
		e.err = notReadyf(reasonMappingFailed, "%s: %v", b, e.err)
	}
	// The version is that of whatever a write would replace.
	if own != nil && b.mapping.UsesOwnCount() {
		e.uid, e.version = string(own.UID), own.ResourceVersion
	} else {
		e.uid, e.version = string(obj.GetUID()), obj.GetResourceVersion()
	}
	return e
}

func (b *binding) view(ctx context.Context, e *evaluation, cached bool) (*View, error) {
	if e.err != nil {
		return nil, e.err
	}
	spec, status := &b.target.Spec, &b.target.Status
	reading, limits := e.reading.InUnit(spec.Unit), subject.Limits(b.target)
	// It is empty if the profile came after the ScaleTarget, or leaves the answer to the target.
	limits.DenyScaleDown = cmp.Or(spec.ScaleDown, reading.ScaleDown) == scalebridgev1.ScaleDownDeny
	v := &View{
		UID:            e.uid,
		Version:        e.version,
		Replicas:       reading.Replicas,
		Selector:       reading.Selector,
		Limits:         reading.Limits(limits),
		RevisionLabels: b.mapping.RevisionLabelsOf(spec.Component),
		ReadOnly:       b.mapping.ReadOnly(),
		PodsPerReplica: reading.PodsPerReplica,
		Unset:          reading.Unset,
		Written:        reading.AsStored * reading.Step(),
		reading:        reading, binding: b, evaluation: e, cached: cached,
	}
	if b.assumesZero && reading.Absent && status.LastWrittenReplicas != nil && ptr.Equal(status.Source, new(v.Source())) {
		return nil, notReadyf(reasonMappingFailed, "%s: %s has been removed, and spec.initialReplicas is written only once; set the count in the target, or mapping.defaultReplicas", b, reading.Location)
	}
	var live int32
	if reading.StatusReplicas == nil {
		selected, err := b.client.pods.Select(ctx, b.target.Namespace, v.Selector)
		if err != nil {
			return nil, notReadyf(reasonUnreachable, "cannot count the pods of %s: %v", b, err)
		}
		live = pods.CountLive(selected)
	}
	if v.StatusReplicas = reading.Observed(live); v.Unset {
		v.Replicas = v.Limits.RoundUp(v.StatusReplicas)
	}
	return v, nil
}
