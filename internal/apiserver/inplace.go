package apiserver

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"scalebridge.dev/scalebridge/internal/keepcount"
)

// wireInPlace adds what the labels of a namespace ask for.
func wireInPlace(ctx context.Context, w *wiring) error {
	w.keeper = &keepcount.Keeper{
		Namespaces: w.host.informers.Core().V1().Namespaces().Lister(), Autoscalers: w.autoscalers, Kinds: w.kinds, ScalePaths: keepcount.NewScalePaths(w.host.dynamic), Self: w.ownUser(ctx),
	}
	return nil
}

// ownUser is the chart's ServiceAccount, unless the host says otherwise.
func (w *wiring) ownUser(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	review, err := w.host.client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return serviceaccount.MakeUsername(w.options.namespace, "scalebridge")
	}
	return review.Status.UserInfo.Username
}
