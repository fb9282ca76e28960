package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/util/workqueue"

	"scalebridge.dev/scalebridge/internal/kube/memo"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// parallelReviews keeps the check of a group with 100 members well under a second.
const parallelReviews = 8

// Checker asks the host cluster what the author of a request may do. No answer outlasts the
// request: a grant lasts as long as its object, so it must not rest on a right that was just revoked.
type Checker struct {
	reviews authorizationclient.SubjectAccessReviewInterface
}

// NewChecker returns a Checker that asks through reviews.
func NewChecker(reviews authorizationclient.SubjectAccessReviewInterface) *Checker {
	return &Checker{reviews: reviews}
}

// Check returns the grants to record, if the user in ctx holds every need in the namespace in ctx.
// Otherwise the error is 403 for the object that resource and name identify, or 503 if the host
// cannot be asked.
func (c *Checker) Check(ctx context.Context, resource schema.GroupResource, name string, needs ...scalebridge.AccessGrant) ([]scalebridge.AccessGrant, error) {
	author, ok := request.UserFrom(ctx)
	if !ok {
		return nil, apierrors.NewForbidden(resource, name, errors.New("the request has no user"))
	}
	var grants []scalebridge.AccessGrant
	for _, need := range needs {
		if !Covers(grants, need) {
			grants = append(grants, *need.DeepCopy())
		}
	}

	namespace := request.NamespaceValue(ctx)
	allowed, errs := make([]bool, len(grants)), make([]error, len(grants))
	workqueue.ParallelizeUntil(ctx, parallelReviews, len(grants), func(i int) {
		allowed[i], errs[i] = c.allows(ctx, author, namespace, grants[i])
	})
	for _, err := range append(errs, ctx.Err()) {
		if err != nil {
			return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("cannot check the rights of user %q: %v", author.GetName(), err))
		}
	}
	if i := slices.Index(allowed, false); i >= 0 {
		reason := fmt.Sprintf("user %q must be allowed to %s in namespace %q, because the server would do that on their behalf",
			author.GetName(), Describe(grants[i]), namespace)
		if grants[i].Resource == AnyResource {
			reason += "; once the kind is installed, the right to that kind alone is enough"
		}
		return nil, apierrors.NewForbidden(resource, name, errors.New(reason))
	}
	return grants, nil
}

func (c *Checker) allows(ctx context.Context, author user.Info, namespace string, need scalebridge.AccessGrant) (bool, error) {
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range author.GetExtra() {
		extra[key] = values
	}
	for _, verb := range need.Verbs {
		right := authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: verb, Group: need.Group, Resource: need.Resource, Subresource: need.Subresource, Name: need.Name,
		}
		review, err := memo.Do(ctx, right, func() (*authorizationv1.SubjectAccessReview, error) {
			return c.reviews.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: author.GetName(), UID: author.GetUID(), Groups: author.GetGroups(), Extra: extra, ResourceAttributes: &right,
			}}, metav1.CreateOptions{})
		})
		if err != nil || !review.Status.Allowed {
			return false, err
		}
	}
	return true, nil
}

// MayRenew reports whether an update that leaves the spec alone can renew the grants, provided its
// author passes the check. The control plane's own controllers cannot: they may do almost anything,
// and a tenant can make the garbage collector update an object.
func MayRenew(ctx context.Context) bool {
	author, ok := request.UserFrom(ctx)
	return ok && author.GetName() != user.KubeControllerManager && author.GetName() != user.APIServerUser &&
		!strings.HasPrefix(author.GetName(), serviceaccount.MakeUsername(metav1.NamespaceSystem, ""))
}
