package targets

import (
	"context"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/kube/ownership"
)

// UnknownManager is the manager of a count whose target cannot be read or records no managers.
const UnknownManager = "unknown"

// siblingWindow is how much older than a write to a sibling entry another manager's write may be,
// and still be taken for the one that the sibling's has covered.
const siblingWindow = 10 * time.Second

// entryManager matches the names that View.manager gives to the entries of a list, and no other
// name that begins as they do, such as scalebridge-scalegroup.
var entryManager = regexp.MustCompile("^" + FieldManager + "-[0-9a-f]{8}$")

func isOwn(manager string) bool { return manager == FieldManager || entryManager.MatchString(manager) }

// manager returns the name under which the view's count is written. Most lists are one field to
// Kubernetes, so there each entry has a name of its own: otherwise a write to a sibling would pass
// off an external change as the server's.
func (v *View) manager() string {
	location := v.evaluation.reading.Location
	if location == nil || !location.InList() {
		return FieldManager
	}
	return fmt.Sprintf("%s-%08x", FieldManager, crc32.ChecksumIEEE([]byte(location.String())))
}

// Claimed reports, without a request, whether the server is known to have set the view's count.
func (v *View) Claimed() bool {
	location := v.evaluation.reading.Location
	return location != nil && slices.ContainsFunc(v.evaluation.claims, func(entry metav1.ManagedFieldsEntry) bool {
		depth, _ := ownership.Depth(entry, location.Fields()...)
		return entry.Manager == v.manager() && depth == len(location.Fields())
	})
}

// Manager asks the host which field manager set the count last. For the server it is FieldManager.
func (v *View) Manager(ctx context.Context) string {
	if v.Claimed() {
		return FieldManager
	}
	obj := v.binding.client.Peek(ctx, v.binding.kind.Resource, v.binding.name())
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
	return managerOf(obj.GetManagedFields(), fields, v.manager(), v.binding.mapping.UsesOwnCount())
}

// managerOf goes from the surest evidence to a guess. own is the server's name for this count.
func managerOf(entries []metav1.ManagedFieldsEntry, fields []string, own string, behindScale bool) string {
	var scalers, owners, parents, others []metav1.ManagedFieldsEntry
	var covered time.Time
	for _, entry := range entries {
		depth, whole := ownership.Depth(entry, fields...)
		switch {
		case behindScale && entry.Subresource == "scale":
			scalers = append(scalers, entry)
		case entry.Manager != own && entryManager.MatchString(entry.Manager):
			if depth == len(fields) {
				covered = timeOf(entry).Add(-siblingWindow)
			}
		case depth == len(fields):
			owners = append(owners, entry)
		case whole && depth > 1:
			parents = append(parents, entry)
		case depth > 0 && entry.Manager != own:
			// With no owner, the count was removed or defaulted, or a sibling's write took the list.
			others = append(others, entry)
		}
	}
	others = slices.DeleteFunc(others, func(entry metav1.ManagedFieldsEntry) bool { return timeOf(entry).Before(covered) })

	for _, candidates := range [...][]metav1.ManagedFieldsEntry{scalers, owners, parents, others} {
		// Whoever changes a field takes it from its managers, so if the server still has it, nobody did.
		if slices.ContainsFunc(candidates, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == own }) {
			return FieldManager
		}
		if len(candidates) > 0 {
			return slices.MaxFunc(candidates, func(a, b metav1.ManagedFieldsEntry) int { return timeOf(a).Compare(timeOf(b)) }).Manager
		}
	}
	return UnknownManager
}

func timeOf(entry metav1.ManagedFieldsEntry) time.Time {
	return ptr.Deref(entry.Time, metav1.Time{}).Time
}

// Owner returns the controller of an object, or nil if it has none or cannot be read.
func (c *Client) Owner(ctx context.Context, resource schema.GroupVersionResource, name cache.ObjectName) *metav1.OwnerReference {
	obj := c.Peek(ctx, resource, name)
	if obj == nil {
		return nil
	}
	return metav1.GetControllerOf(obj)
}

// Peek reads an object for a detail that the caller can do without. It checks no rights, and returns nil for a failure.
func (c *Client) Peek(ctx context.Context, resource schema.GroupVersionResource, name cache.ObjectName) *unstructured.Unstructured {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	obj, err := c.host.Resource(resource).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return obj
}
