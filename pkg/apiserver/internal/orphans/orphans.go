// Package orphans protects the workloads that a store has forgotten. After an old backup is
// restored, the garbage collector would find their DeploymentConfigs missing and delete their pods.
package orphans

import (
	"context"
	"encoding/json"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
)

const concurrency = 8

var replicationControllers = corev1.SchemeGroupVersion.WithResource("replicationcontrollers")

// Sweep compares the host's ReplicationControllers with the stored DeploymentConfigs.
type Sweep struct {
	Host     metadata.Interface
	Configs  rest.Getter
	Recorder record.EventRecorder
}

// Run takes the owner reference off each ReplicationController whose config is not stored. It
// must have succeeded before the server answers any request.
func (s Sweep) Run(ctx context.Context) error {
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(concurrency)
	// Each config is read after its ReplicationController, so one that another replica creates meanwhile is found.
	listErr := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return s.Host.Resource(replicationControllers).List(ctx, options)
	}).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		rc := obj.(metav1.Object)
		for _, owner := range rc.GetOwnerReferences() {
			kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
			if kind.Group == apps.GroupName && kind.Kind == "DeploymentConfig" {
				checks.Go(func() error { return s.check(ctx, rc, owner) })
			}
		}
		return nil
	})
	if err := checks.Wait(); err != nil {
		return err
	}
	if listErr != nil {
		return fmt.Errorf("listing ReplicationControllers, to protect those that the store does not know: %w", listErr)
	}
	return nil
}

func (s Sweep) check(ctx context.Context, rc metav1.Object, owner metav1.OwnerReference) error {
	config, err := s.Configs.Get(request.WithNamespace(ctx, rc.GetNamespace()), owner.Name, &metav1.GetOptions{})
	switch {
	case err == nil && config.(metav1.Object).GetUID() == owner.UID:
		return nil
	// A bad request is a name that no config can have. Anyone may write one into a reference.
	case err != nil && !apierrors.IsNotFound(err) && !apierrors.IsBadRequest(err):
		return fmt.Errorf("looking for the DeploymentConfig of ReplicationController %s: %w", klog.KObj(rc), err)
	}

	patch, err := withoutOwner(owner.UID)
	if err != nil {
		return err
	}
	_, err = s.Host.Resource(replicationControllers).Namespace(rc.GetNamespace()).Patch(ctx, rc.GetName(), types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("orphaning ReplicationController %s, whose DeploymentConfig is not in the store: %w", klog.KObj(rc), err)
	}
	klog.FromContext(ctx).Info("Orphaned a ReplicationController whose DeploymentConfig is not in the store", "replicationController", klog.KObj(rc))
	subject := &corev1.ObjectReference{APIVersion: "v1", Kind: "ReplicationController", Namespace: rc.GetNamespace(), Name: rc.GetName(), UID: rc.GetUID()}
	s.Recorder.Eventf(subject, corev1.EventTypeWarning, "Orphaned",
		"Scalebridge's store does not have the DeploymentConfig %s that owned this. The pods keep running; apply that config again to adopt them.", owner.Name)
	return nil
}

func withoutOwner(uid types.UID) ([]byte, error) {
	return json.Marshal(map[string]any{"metadata": map[string]any{
		"ownerReferences": []map[string]any{{"$patch": "delete", "uid": uid}},
	}})
}
