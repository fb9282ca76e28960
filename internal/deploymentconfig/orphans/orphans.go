// Package orphans frees the workloads that a store has forgotten, as after an old backup is restored,
// so that a new DeploymentConfig can adopt them. The garbage collector would delete those that have no anchor.
package orphans

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
)

const (
	concurrency = 8
	// startTimeout is how long the host's webhooks can delay the start.
	startTimeout = 10 * time.Second
	retryPeriod  = 10 * time.Second
	cachePoll    = 20 * time.Millisecond
)

var replicationControllers = corev1.SchemeGroupVersion.WithResource("replicationcontrollers")

// Configs is the store of DeploymentConfigs.
type Configs interface {
	rest.Getter
	rest.Lister
	rest.StorageWithReadiness
}

// Sweep takes the owner reference off each ReplicationController whose config is not stored.
// Where the host refuses that, Filter keeps the garbage collector from learning of the loss.
type Sweep struct {
	Host     metadata.Interface
	Configs  Configs
	Recorder record.EventRecorder

	// owned are those that are still to be orphaned. It is nil until they could be listed.
	owned atomic.Pointer[[]dependent]
}

// dependent is a ReplicationController and the config that it names as its owner.
type dependent struct {
	rc    corev1.ObjectReference
	owner metav1.OwnerReference
	// anchor is empty if it has none.
	anchor types.UID
}

// Start must have succeeded before the server answers any request. No refusal by the host fails it.
func (s *Sweep) Start(ctx context.Context) error {
	if err := s.find(ctx); apierrors.IsForbidden(err) {
		klog.FromContext(ctx).Error(err, "The garbage collector is told of no DeploymentConfig until this right is granted")
		return nil
	} else if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s.orphanAll(ctx)
	return nil
}

// Finish tries again what Start could not do, until it is done or ctx ends.
func (s *Sweep) Finish(ctx context.Context) {
	// The only error is that ctx has ended.
	_ = wait.PollUntilContextCancel(ctx, retryPeriod, false, func(ctx context.Context) (bool, error) {
		// No second search: it would also spare the pods of a config that was deleted just now.
		if s.owned.Load() != nil || s.find(ctx) == nil {
			s.orphanAll(ctx)
		}
		return s.done(), nil
	})
}

func (s *Sweep) done() bool {
	owned := s.owned.Load()
	return owned != nil && len(*owned) == 0
}

func (s *Sweep) find(ctx context.Context) error {
	// The watch cache is decoding every config just now. If that takes too long, etcd is asked for each.
	_ = wait.PollUntilContextTimeout(ctx, cachePoll, startTimeout, true, func(context.Context) (bool, error) { return s.Configs.ReadinessCheck() == nil, nil })

	var mu sync.Mutex
	var owned []dependent
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(concurrency)
	// Each config is read after its ReplicationController, so one that another replica creates meanwhile is found.
	listErr := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return s.Host.Resource(replicationControllers).List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		rc := obj.(metav1.Object)
		for _, owner := range rc.GetOwnerReferences() {
			kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
			if kind.Group != apps.GroupName || kind.Kind != "DeploymentConfig" {
				continue
			}
			d := dependent{rc: corev1.ObjectReference{APIVersion: "v1", Kind: "ReplicationController", Namespace: rc.GetNamespace(), Name: rc.GetName(), UID: rc.GetUID()}, owner: owner}
			if i := slices.IndexFunc(rc.GetOwnerReferences(), revisions.IsAnchor); i >= 0 {
				d.anchor = rc.GetOwnerReferences()[i].UID
			}
			checks.Go(func() error {
				forgotten, err := s.isForgotten(ctx, d)
				if forgotten {
					mu.Lock()
					defer mu.Unlock()
					owned = append(owned, d)
				}
				return err
			})
		}
		return nil
	})
	if err := checks.Wait(); err != nil {
		return err
	}
	if listErr != nil {
		return fmt.Errorf("listing ReplicationControllers, to protect those that the store does not know: %w", listErr)
	}
	s.owned.Store(&owned)
	return nil
}

func (s *Sweep) isForgotten(ctx context.Context, d dependent) (bool, error) {
	ctx = request.WithNamespace(ctx, d.rc.Namespace)
	// The cache can vouch for a config, but only etcd for its absence.
	config, err := s.Configs.Get(ctx, d.owner.Name, &metav1.GetOptions{ResourceVersion: "0"})
	if err != nil || config.(metav1.Object).GetUID() != d.owner.UID {
		config, err = s.Configs.Get(ctx, d.owner.Name, &metav1.GetOptions{})
	}
	switch {
	case err == nil:
		return config.(metav1.Object).GetUID() != d.owner.UID, nil
	// A bad request is a name that no config can have. Anyone may write one into a reference.
	case apierrors.IsNotFound(err) || apierrors.IsBadRequest(err):
		return true, nil
	default:
		return false, fmt.Errorf("looking for the DeploymentConfig of ReplicationController %s/%s: %w", d.rc.Namespace, d.rc.Name, err)
	}
}

func (s *Sweep) orphanAll(ctx context.Context) {
	owned := *s.owned.Load()
	orphaned := make([]bool, len(owned))
	workqueue.ParallelizeUntil(ctx, concurrency, len(owned), func(i int) {
		d := owned[i]
		err := s.orphan(ctx, d)
		if orphaned[i] = err == nil || apierrors.IsNotFound(err); !orphaned[i] {
			s.Recorder.Eventf(&d.rc, corev1.EventTypeWarning, "FailedOrphan",
				"Scalebridge's store does not have the DeploymentConfig %s that owns this. The pods keep running, but no config can adopt them until the owner reference is removed: %v", d.owner.Name, err)
		}
	})
	var left []dependent
	for i, d := range owned {
		if !orphaned[i] {
			left = append(left, d)
		}
	}
	s.owned.Store(&left)
}

func (s *Sweep) orphan(ctx context.Context, d dependent) error {
	removals := []map[string]any{{"$patch": "delete", "uid": d.owner.UID}}
	if d.anchor != "" {
		removals = append(removals, map[string]any{"$patch": "delete", "uid": d.anchor})
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"ownerReferences": removals}})
	if err != nil {
		return err
	}
	rc, err := s.Host.Resource(replicationControllers).Namespace(d.rc.Namespace).Patch(ctx, d.rc.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(rc.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == d.owner.UID }) {
		return errors.New("the cluster's admission put it back")
	}
	klog.FromContext(ctx).Info("Orphaned a ReplicationController whose DeploymentConfig is not in the store", "replicationController", klog.KObj(rc))
	s.Recorder.Eventf(&d.rc, corev1.EventTypeWarning, "Orphaned",
		"Scalebridge's store does not have the DeploymentConfig %s that owned this. The pods keep running; apply that config again to adopt them.", d.owner.Name)
	return nil
}
