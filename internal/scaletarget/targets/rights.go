package targets

import (
	"context"
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
)

const (
	// aggregationLabel adds a ClusterRole's rules to the server's own.
	aggregationLabel = "scalebridge.dev/aggregate-to-targets"

	// The loss of a right also shows in the first write that fails, so it need not be looked for often.
	allowedLifetime  = time.Hour
	deniedLifetime   = 3 * time.Second
	rememberedRights = 4096
)

// rights asks the host what the server itself may do.
type rights struct {
	reviews authorizationclient.SelfSubjectAccessReviewInterface
	known   *utilcache.LRUExpireCache
}

func newRights(reviews authorizationclient.SelfSubjectAccessReviewInterface) *rights {
	return &rights{reviews: reviews, known: utilcache.NewLRUExpireCache(rememberedRights)}
}

func (r *rights) review(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	review, err := r.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right},
	}, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("asking for the server's own rights: %w", err)
	}
	return review.Status.Allowed, nil
}

// holds asks first for the right to all objects of the resource, which one answer settles for all.
func (r *rights) holds(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	everywhere := right
	everywhere.Namespace, everywhere.Name = "", ""
	for _, question := range [...]authorizationv1.ResourceAttributes{everywhere, right} {
		allowed, known := r.known.Get(question)
		if !known {
			answer, err := r.review(ctx, question)
			if err != nil {
				return false, err
			}
			lifetime := deniedLifetime
			if allowed = answer; answer {
				lifetime = allowedLifetime
			}
			r.known.Add(question, answer, lifetime)
		}
		if allowed == true {
			return true, nil
		}
	}
	return false, nil
}

func (r *rights) forget() { r.known.RemoveAll(func(any) bool { return true }) }

// CheckRights returns a NotReadyError if the server can read the target but could not write it. If it
// merely cannot watch the target's kind, which makes every read live, the advice says so.
func (v *View) CheckRights(ctx context.Context) (advice string, err error) {
	b := v.binding
	if !v.ReadOnly {
		if allowed, err := b.client.rights.holds(ctx, b.writeRight()); err != nil {
			return "", err
		} else if !allowed {
			return "", b.missingPermission("write")
		}
	}
	for _, verb := range [...]string{"list", "watch"} {
		right := authorizationv1.ResourceAttributes{Verb: verb, Group: b.kind.Resource.Group, Resource: b.kind.Resource.Resource}
		if allowed, err := b.client.rights.holds(ctx, right); err != nil {
			return "", err
		} else if !allowed {
			return "each read goes to the host, because " + b.missingPermission("watch").Error(), nil
		}
	}
	return "", nil
}

func (b *binding) writeRight() authorizationv1.ResourceAttributes {
	right := authorizationv1.ResourceAttributes{
		Verb: "patch", Group: b.kind.Resource.Group, Resource: b.kind.Resource.Resource, Namespace: b.name().Namespace, Name: b.name().Name,
	}
	if b.mapping.UsesOwnCount() {
		right.Verb, right.Subresource = "update", "scale"
	}
	return right
}

// missingPermission gives all the rules that the target needs, so that one change is enough.
func (b *binding) missingPermission(action string) error {
	rule := func(resource, verbs string) string {
		return fmt.Sprintf("{apiGroups: [%q], resources: [%q], verbs: [%s]}", b.kind.Resource.Group, resource, verbs)
	}
	verbs, access := "get, list, watch", "Read"
	if !b.mapping.UsesOwnCount() && !b.mapping.ReadOnly() {
		verbs, access = verbs+", patch", "Patch"
	} else if b.mapping.UsesOwnScale() {
		access = "Scale"
	}
	rules := rule(b.kind.Resource.Resource, verbs)
	if b.mapping.UsesOwnScale() {
		rules += ", " + rule(b.kind.Resource.Resource+"/scale", "get, update")
	}
	return notReadyf(reasonMissingPermission, "the server may not %s %s; upgrade the chart with --set 'targets.%s=%s', or add a ClusterRole with the label %s=true and the rules [%s]",
		action, b, strings.ReplaceAll(b.kind.Resource.GroupResource().String(), ".", `\.`), access, aggregationLabel, rules)
}
