package scalein

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scalein/rules"
)

const (
	// PolicyName is that of the chart's ValidatingAdmissionPolicy, and of its binding.
	PolicyName = "scalebridge-scale-in"
	// probeAnnotation is one that the policy refuses. It is only ever sent in a dry run.
	probeAnnotation = "scalebridge.dev/scale-in-probe"

	// markLifetime is when any replica takes a mark back, since the one that set it may have gone.
	markLifetime      = 30 * time.Second
	concurrentPatches = 16
)

// Rights tells whether the server has a right, without a refusal in the host's audit log.
type Rights interface {
	Check(ctx context.Context, right authorizationv1.ResourceAttributes) error
}

// Marks is the one writer of pods.
type Marks struct {
	client corev1client.PodsGetter
	rights Rights
	pods   *pods.Cache
	// loop has the namespaces with marked pods.
	loop *loop.Loop
	// withdrawn has the times of this replica's rounds that are over.
	withdrawn *utilcache.Expiring
}

// NewMarks returns a Marks for a cache that has not started yet.
func NewMarks(client corev1client.PodsGetter, rights Rights, cached *pods.Cache) *Marks {
	m := &Marks{client: client, rights: rights, pods: cached, withdrawn: utilcache.NewExpiring()}
	m.loop = loop.New("scale-in-marks", 1, m.sweep)
	cached.OnChange(func(pod *corev1.Pod) {
		if _, marked := rules.MarkOn(pod); marked {
			m.loop.Add(cache.ObjectName{Namespace: pod.Namespace})
		}
	})
	return m
}

// Run takes marks back until ctx ends.
func (m *Marks) Run(ctx context.Context) {
	defer m.loop.ShutDown()
	m.loop.Run(ctx)
}

// Set marks victims of one namespace, and returns those that it did, in their order. It leaves out one that is no longer as the
// cache had it, since the change may be that it has turned busy.
func (m *Marks) Set(ctx context.Context, victims []rules.Victim, round time.Time) ([]*corev1.Pod, error) {
	if len(victims) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeDeadline-2*markDelay)
	defer cancel()
	if err := m.checkConfined(ctx, victims[0].Pod); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	marked := make([]*corev1.Pod, len(victims))
	var patches errgroup.Group
	patches.SetLimit(concurrentPatches)
	for i, victim := range victims {
		patches.Go(func() error {
			err := m.annotate(ctx, victim.Pod, victim.ResourceVersion, rules.Marking(victim.Pod, *victim.Cost, round))
			if err == nil {
				marked[i] = victim.Pod
			} else if !hasChanged(err) {
				return fmt.Errorf("marking pod %s: %w", victim.Name, err)
			}
			return nil
		})
	}
	err := patches.Wait()
	return slices.DeleteFunc(marked, func(pod *corev1.Pod) bool { return pod == nil }), err
}

func hasChanged(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// checkConfined fails unless the server may patch pods, and the policy keeps it from changing more than the marks.
func (m *Marks) checkConfined(ctx context.Context, pod *corev1.Pod) error {
	if err := m.checkRight(ctx, pod.Namespace); err != nil {
		return err
	}
	switch err := m.annotate(ctx, pod, "", map[string]*string{probeAnnotation: new(time.Now().String())}, metav1.DryRunAll); {
	case err == nil:
		return fmt.Errorf("the ValidatingAdmissionPolicy %s is not in force, so the server does not use its right to patch pods; apply the chart again, which has the policy and its binding", PolicyName)
	case !strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+PolicyName+"'"):
		return fmt.Errorf("trying a change of pod %s in a dry run: %w", pod.Name, err)
	}
	return nil
}

func (m *Marks) checkRight(ctx context.Context, namespace string) error {
	err := m.rights.Check(ctx, authorizationv1.ResourceAttributes{Verb: "patch", Resource: "pods", Namespace: namespace})
	if apierrors.IsForbidden(err) {
		return errors.New("the server may not patch pods; set the chart's value scaleIn.enabled, which grants that")
	}
	return err
}

// annotate conflicts unless the pod has the version, if one is given.
func (m *Marks) annotate(ctx context.Context, pod *corev1.Pod, version string, annotations map[string]*string, dryRun ...string) error {
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations"`
	}
	patch, _ := json.Marshal(map[string]metadata{"metadata": {version, annotations}}) // Strings always encode.
	_, err := m.client.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: pipeline.ScaleInManager, DryRun: dryRun})
	return err
}

// TakeBack has the marks of a round removed, also those that the cache does not show yet. It does not block.
func (m *Marks) TakeBack(namespace string, round time.Time) {
	m.withdrawn.Set(round.UnixNano(), nil, markLifetime)
	m.loop.Add(cache.ObjectName{Namespace: namespace})
}

// isMarked reports whether a pod is the victim of a round that may be under way, in this replica or another.
func isMarked(pod *corev1.Pod) bool {
	mark, has := rules.MarkOn(pod)
	return has && pods.Live(pod) && time.Since(mark.Time).Abs() < markLifetime
}

func (m *Marks) sweep(ctx context.Context, key cache.ObjectName) error {
	all, err := m.pods.Select(ctx, key.Namespace, labels.Everything())
	var patches errgroup.Group
	patches.SetLimit(concurrentPatches)
	for _, pod := range all {
		mark, has := rules.MarkOn(pod)
		if !has || pod.DeletionTimestamp != nil {
			continue
		}
		if _, withdrawn := m.withdrawn.Get(mark.Time.UnixNano()); isMarked(pod) && !withdrawn {
			m.loop.AddAfter(key, time.Until(mark.Time.Add(markLifetime)))
			continue
		}
		patches.Go(func() error { return m.unmark(ctx, pod) })
	}
	return errors.Join(err, patches.Wait())
}

// unmark leaves a pod that has changed to the sweep which that change brings.
func (m *Marks) unmark(ctx context.Context, pod *corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, markLifetime)
	defer cancel()
	err := m.checkRight(ctx, pod.Namespace)
	if err == nil {
		err = m.annotate(ctx, pod, pod.ResourceVersion, rules.Unmarking(pod))
	}
	if err != nil && !hasChanged(err) {
		return fmt.Errorf("taking back the mark of pod %s: %w", pod.Name, err)
	}
	return nil
}
