package apiserver

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/component-base/metrics/legacyregistry"

	"scalebridge.dev/scalebridge/internal/guard"
	"scalebridge.dev/scalebridge/internal/keepcount"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// wireInPlace adds what the labels of a namespace ask for.
func wireInPlace(ctx context.Context, w *wiring) error {
	client, err := dynamic.NewForConfig(w.host.config)
	if err != nil {
		return err
	}
	objects, err := metadata.NewForConfig(w.host.config)
	if err != nil {
		return err
	}
	w.inPlace = &guard.InPlace{Guard: w.guard, Kinds: w.kinds, Dynamic: client, Metadata: objects}
	followRecords, err := w.inPlace.Start(w.options.namespace)
	if err != nil {
		return err
	}
	w.tasks, w.inUse = append(w.tasks, followRecords), append(w.inUse, w.labelled(scalebridgev1.GuardLabel))
	if err := legacyregistry.CustomRegister(&guard.Collector{InPlace: w.inPlace}); err != nil {
		return err
	}

	w.keeper = &keepcount.Keeper{
		Namespaces: w.guard.Namespaces, Autoscalers: w.autoscalers, Kinds: w.kinds, ScalePaths: keepcount.NewScalePaths(client), Self: w.ownUser(ctx),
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
