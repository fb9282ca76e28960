package targets

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Batcher writes several counts of one object at once.
type Batcher struct {
	*Client
	Status targetstatus.Writer
}

// WriteTogether writes the counts of ScaleTargets on one object in one patch, each within its
// limits, and records them as a user's. It makes one attempt.
func (c Batcher) WriteTogether(ctx context.Context, user string, counts map[*scalebridgev1.ScaleTarget]int32) error {
	targets := slices.SortedFunc(maps.Keys(counts), func(a, b *scalebridgev1.ScaleTarget) int { return strings.Compare(a.Name, b.Name) })
	tx, err := c.Begin(ctx, targets[0], c.Status, false)
	if err != nil {
		return err
	}
	defer tx.End()
	before, err := c.patchTogether(ctx, targets, counts)
	for i, view := range before {
		requested := counts[targets[i]]
		change := &scalebridgev1.ScaleChange{
			Time: metav1.Now().Rfc3339Copy(), User: user, Reason: scalebridgev1.ScaleReasonRequested,
			From: view.Replicas, To: view.Limits.RoundUp(requested), Requested: requested,
		}
		if err := tx.Record(ctx, view, targetstatus.Write{Change: change}); err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Cannot record a change of a count", "scaleTarget", cache.MetaObjectToName(targets[i]))
		}
	}
	return err
}

// patchTogether returns the views from before the patch, with the version that it made, or none if it fails.
func (c *Client) patchTogether(ctx context.Context, targets []*scalebridgev1.ScaleTarget, replicas map[*scalebridgev1.ScaleTarget]int32) ([]*View, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var views []*View
	var counts []mapping.Count
	for _, target := range targets {
		b, err := c.bind(ctx, target)
		if err != nil {
			return nil, err
		}
		view, err := b.readLive(ctx)
		if err != nil {
			return nil, err
		}
		if view.reading.Location == nil {
			return nil, b.readOnly()
		}
		if refusal := view.Limits.Refusal(view.Replicas, replicas[target]); refusal != "" {
			return nil, fmt.Errorf("the count of ScaleTarget %q %s", target.Name, refusal)
		}
		views, counts = append(views, view), append(counts, mapping.Count{At: view.reading.Location, Replicas: view.reading.Stored(replicas[target])})
	}
	patch, err := mapping.PatchTogether(counts...)
	if err != nil {
		return nil, err
	}
	b := views[0].binding
	obj, err := b.send(ctx, patch, views[0].manager(), nil)
	if err != nil {
		return nil, b.explainRefusal(ctx, err)
	}
	for _, view := range views {
		view.Version = obj.GetResourceVersion()
	}
	// Later reads are to see the write. They tell of whatever is wrong with the result.
	_, _ = b.absorb(ctx, obj, views[0].evaluation.own)
	return views, nil
}
