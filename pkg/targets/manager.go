package targets

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// UnknownManager is the manager of a count whose target cannot be read or records no managers.
const UnknownManager = "unknown"

// Manager asks the host which field manager set the count last.
func (v *View) Manager(ctx context.Context) string {
	obj := v.binding.client.peek(ctx, v.binding.kind.Resource, v.binding.name())
	if obj == nil {
		return UnknownManager
	}
	// Discovery does not say where a kind's own Scale keeps the count, but this is the convention.
	fields := []string{"spec", "replicas"}
	if location := v.evaluation.reading.Location; location != nil {
		fields = location.Fields()
	} else if v.ReadOnly {
		fields = nil
	}
	return managerOf(obj.GetManagedFields(), fields, v.binding.mapping.UsesOwnCount())
}

// managerOf returns the latest of the managers who own a field. If nobody does, the count was
// removed or defaulted, and the latest other writer of the spec is the best guess.
func managerOf(entries []metav1.ManagedFieldsEntry, fields []string, behindScale bool) string {
	owners := slices.DeleteFunc(slices.Clone(entries), func(entry metav1.ManagedFieldsEntry) bool {
		return !owns(entry, fields) && (!behindScale || entry.Subresource != "scale")
	})
	if len(owners) == 0 {
		owners = slices.DeleteFunc(slices.Clone(entries), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == FieldManager || !owns(entry, []string{"spec"})
		})
	}
	if len(owners) == 0 {
		return UnknownManager
	}
	return slices.MaxFunc(owners, func(a, b metav1.ManagedFieldsEntry) int {
		if a.Time == nil || b.Time == nil {
			return 0
		}
		return a.Time.Compare(b.Time.Time)
	}).Manager
}

// owns reports whether an entry has the field, something inside it, or a parent of it as a whole.
func owns(entry metav1.ManagedFieldsEntry, fields []string) bool {
	var set map[string]any
	if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &set) != nil {
		return false
	}
	for _, name := range fields {
		inner, found := set["f:"+name].(map[string]any)
		if !found || len(inner) == 0 {
			return found
		}
		set = inner
	}
	return true
}

// Owner returns the controller of an object, or nil if it has none or cannot be read.
func (c *Client) Owner(ctx context.Context, resource schema.GroupVersionResource, name cache.ObjectName) *metav1.OwnerReference {
	obj := c.peek(ctx, resource, name)
	if obj == nil {
		return nil
	}
	return metav1.GetControllerOf(obj)
}

// peek reads an object for a detail that the caller can do without.
func (c *Client) peek(ctx context.Context, resource schema.GroupVersionResource, name cache.ObjectName) *unstructured.Unstructured {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	obj, err := c.host.Resource(resource).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return obj
}
