package access

import (
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func TestTheServerAsksOnceForARightThatItHasEverywhere(t *testing.T) {
	host := fake.NewClientset()
	host.PrependReactor("create", "selfsubjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authorizationv1.SelfSubjectAccessReview)
		asked := review.Spec.ResourceAttributes
		review.Status.Allowed = asked.Resource == "deployments" || asked.Namespace == "granted"
		return true, review, nil
	})
	self := NewSelf(host.AuthorizationV1().SelfSubjectAccessReviews())
	for _, c := range []struct {
		resource, namespace string
		forbidden           bool
		reviews             int
	}{
		{"deployments", "shop", false, 1},
		{"deployments", "other", false, 0},
		{"gizmos", "granted", false, 2},
		{"gizmos", "shop", true, 2},
	} {
		host.ClearActions()
		err := self.Check(t.Context(), authorizationv1.ResourceAttributes{Verb: "get", Resource: c.resource, Subresource: "scale", Namespace: c.namespace, Name: "web"})
		if apierrors.IsForbidden(err) != c.forbidden || (err != nil) != c.forbidden || len(host.Actions()) != c.reviews {
			t.Errorf("%+v: got %v after %d reviews", c, err, len(host.Actions()))
		}
	}
}
