package access

import (
	"context"
	"errors"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
)

// rightLifetime is how long a right that the server has everywhere is not asked about again.
const rightLifetime = 10 * time.Minute

// Self knows the server's own rights. Any tenant can point an HPA at a kind that the server may not
// read, and a refusal in the host's audit log looks like an attack. So the server asks before it tries.
type Self struct {
	reviews    authorizationclient.SelfSubjectAccessReviewInterface
	everywhere *utilcache.Expiring
}

// NewSelf returns a Self that asks through reviews.
func NewSelf(reviews authorizationclient.SelfSubjectAccessReviewInterface) *Self {
	return &Self{reviews: reviews, everywhere: utilcache.NewExpiring()}
}

// Check returns the error that the host would, if the server lacks a right to an object.
func (s *Self) Check(ctx context.Context, right authorizationv1.ResourceAttributes) error {
	general := right
	general.Namespace, general.Name = "", ""
	if _, known := s.everywhere.Get(general); known {
		return nil
	}
	for _, attributes := range []*authorizationv1.ResourceAttributes{&general, &right} {
		review, err := s.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if review.Status.Allowed {
			if attributes == &general {
				s.everywhere.Set(general, nil, rightLifetime)
			}
			return nil
		}
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: right.Group, Resource: right.Resource}, right.Name,
		errors.New("the server may not "+right.Verb+" its "+right.Subresource))
}
