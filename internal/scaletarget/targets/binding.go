package targets

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/access"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// binding is a ScaleTarget with its mapping and its target's resource. To have one is to be
// authorized to use the target.
type binding struct {
	client  *Client
	target  *scalebridgev1.ScaleTarget
	mapping *mapping.Mapping
	// assumesZero is set if nothing but spec.initialReplicas gives an absent count a meaning.
	assumesZero bool
	kind        kinds.Kind
	// watch is nil until the Client runs.
	watch *kindWatch
}

// errMoved says that the target's kind is now served by another resource, to which the binding has moved.
var errMoved = errors.New("the target's kind has moved to another version")

func (c *Client) bind(ctx context.Context, target *scalebridgev1.ScaleTarget) (*binding, error) {
	m, assumesZero, err := c.mappings.of(ctx, &target.Spec)
	if err != nil {
		return nil, err
	}
	b := &binding{client: c, target: target, mapping: m, assumesZero: assumesZero}
	return b, b.use(ctx, c.kinds.Resolve)
}

func (b *binding) use(ctx context.Context, resolve func(context.Context, schema.GroupVersionKind) (kinds.Kind, error)) error {
	kind, err := resolve(ctx, KindOf(b.target.Spec.TargetRef))
	groupKind := KindOf(b.target.Spec.TargetRef).GroupKind()
	switch {
	case errors.Is(err, kinds.ErrNotInstalled):
		return notReadyf(reasonKindNotInstalled, "the kind %s is not installed; install its CRD, or check spec.targetRef", groupKind)
	case err != nil:
		return notReadyf(reasonUnreachable, "cannot look up the kind %s: %v", groupKind, err)
	case !kind.Namespaced:
		return notReadyf(reasonClusterScoped, "the kind %s is cluster-scoped, so it cannot be a target", groupKind)
	}
	if need := access.ToTarget(kind.Resource.GroupResource(), b.name().Name, b.mapping.ReadsObject()); !access.Covers(b.target.Status.Access, need) {
		return notReadyf(reasonAccessNotChecked, "ScaleTarget %q: %v", b.target.Name, access.Uncovered(need))
	}
	b.kind = kind
	b.watch, _ = b.client.watches.Get(ctx, servedKind{groupKind, kind.Resource}, b.target.Namespace)
	return nil
}

func (b *binding) name() cache.ObjectName {
	return cache.NewObjectName(b.target.Namespace, b.target.Spec.TargetRef.Name)
}

func (b *binding) resource() dynamic.ResourceInterface {
	return b.client.host.Resource(b.kind.Resource).Namespace(b.target.Namespace)
}

// String reads like "RayCluster ml/train".
func (b *binding) String() string {
	return fmt.Sprintf("%s %s", b.target.Spec.TargetRef.Kind, b.name())
}

// explain turns the failure of a request for the target, or for its Scale, into a NotReadyError or errMoved.
func (b *binding) explain(ctx context.Context, err error, forScale bool) error {
	var malformed scaleclient.MalformedError
	switch {
	case errors.As(err, &malformed):
		return notReadyf(reasonMappingFailed, "%s: %v", b, err)
	case apierrors.IsForbidden(err):
		return b.missingPermission("read")
	case !apierrors.IsNotFound(err):
		return notReadyf(reasonUnreachable, "the request for %s failed: %v", b, err)
	}
	// The host says 404 alike for a missing object, version and subresource.
	before := b.kind
	if err := b.use(ctx, b.client.kinds.Refresh); err != nil {
		return err
	}
	switch {
	case b.kind.Resource != before.Resource:
		return errMoved
	case forScale && !b.kind.HasScale:
		missing := "mapping.selector"
		if b.mapping.UsesOwnCount() {
			missing = "mapping.replicasPath and mapping.selector"
		}
		return notReadyf(reasonNoScale, "%s has no scale subresource of its own; name a profile, or set %s", b, missing)
	}
	return notReadyf(reasonTargetNotFound, "%s does not exist; create it, or check spec.targetRef", b)
}
