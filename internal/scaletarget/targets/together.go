package targets

import (
	"context"
	"fmt"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Part is a count to write through one ScaleTarget.
type Part struct {
	Target   *scalebridgev1.ScaleTarget
	Replicas int32
}

// UpdateTogether writes several counts of one object in one patch, each within its ScaleTarget's
// limits, and returns the views from before. It makes one attempt.
func (c *Client) UpdateTogether(ctx context.Context, parts []Part) ([]*View, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var views []*View
	var counts []mapping.Count
	for _, part := range parts {
		b, err := c.bind(ctx, part.Target)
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
		if refusal := view.Limits.Refusal(view.Replicas, part.Replicas); refusal != "" {
			return nil, fmt.Errorf("the count of ScaleTarget %q %s", part.Target.Name, refusal)
		}
		views, counts = append(views, view), append(counts, mapping.Count{At: view.reading.Location, Replicas: view.reading.Stored(part.Replicas)})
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
	// Later reads are to see the write. They tell of whatever is wrong with the result.
	_, _ = b.absorb(ctx, obj, views[0].evaluation.own)
	return views, nil
}
