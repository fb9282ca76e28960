package deploymentconfig

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/registry/rest"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// A request for the log of a rollout that has just begun waits this long for a pod to start.
const (
	podWait = 30 * time.Second
	podPoll = 500 * time.Millisecond
)

// logREST streams the log of a revision's hook, or of one of its replicas.
type logREST struct {
	configs rest.Getter
	host    corev1client.CoreV1Interface
	pods    *pods.Cache
}

var (
	_ rest.GetterWithOptions = &logREST{}
	_ rest.StorageMetadata   = &logREST{}
	_ rest.ResourceStreamer  = &logStream{}
)

func (*logREST) New() runtime.Object { return &apps.DeploymentLog{} }

func (*logREST) Destroy() {}

func (*logREST) NewGetOptions() (runtime.Object, bool, string) {
	return &apps.DeploymentLogOptions{}, false, ""
}

func (*logREST) ProducesMIMETypes(string) []string { return []string{"text/plain"} }

func (*logREST) ProducesObject(string) any { return "" }

func (r *logREST) Get(ctx context.Context, name string, opts runtime.Object) (runtime.Object, error) {
	options := opts.(*apps.DeploymentLogOptions)
	obj, err := r.configs.Get(ctx, name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	config := obj.(*apps.DeploymentConfig)
	number := ptr.Deref(options.Version, config.Status.LatestVersion)
	if options.Previous {
		number--
	}
	if number < 1 || number > config.Status.LatestVersion {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("deployment config %q has no revision %d; its latest version is %d", name, number, config.Status.LatestVersion))
	}

	pod, coming, err := r.findPod(ctx, config, number, options.Container)
	if pod == nil && coming && !options.NoWait {
		// A timeout leaves pod nil, which is reported below.
		_ = wait.PollUntilContextTimeout(ctx, podPoll, podWait, false, func(context.Context) (bool, error) {
			pod, coming, err = r.findPod(ctx, config, number, options.Container)
			return pod != nil || !coming, nil
		})
	}
	switch {
	case err != nil:
		return nil, err
	case pod == nil && coming && options.NoWait:
		return &logStream{}, nil
	case pod == nil:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s has no pod that has started, so there is no log", revisions.Name(name, number)))
	}
	return &logStream{logs: r, config: config, number: number, first: pod, options: options}, nil
}

// findPod returns the pod that tells most about a revision, or else whether one is on its way. That
// is the hook that holds up its rollout, then a replica, then a hook that is done.
func (r *logREST) findPod(ctx context.Context, config *apps.DeploymentConfig, number int64, container string) (pod *corev1.Pod, coming bool, err error) {
	existing, err := listRevisions(ctx, r.host, config)
	if err != nil {
		return nil, false, err
	}
	rc := findRevision(existing, number)
	if rc == nil {
		return nil, number == config.Status.LatestVersion && !config.Spec.Paused, nil
	}
	phase := appsv1.RevisionPhase(rc.Annotations[appsv1.PhaseAnnotation])

	candidates, err := r.startedPods(ctx, rc, container)
	if err != nil {
		return nil, false, err
	}
	if len(candidates) == 0 {
		ended := phase == appsv1.RevisionComplete || phase == appsv1.RevisionFailed
		return nil, *rc.Spec.Replicas > 0 || !ended, nil
	}
	return mostTelling(candidates, phase), false, nil
}

// startedPods returns the hooks and replicas of a revision that can have a log of the container.
func (r *logREST) startedPods(ctx context.Context, rc *corev1.ReplicationController, container string) (started []*corev1.Pod, _ error) {
	for label, wanted := range map[string]bool{
		appsv1.HookForLabel:     container == "" || container == revisions.HookContainer,
		appsv1.RevisionPodLabel: true,
	} {
		selected, err := r.pods.Select(ctx, rc.Namespace, labels.SelectorFromValidatedSet(labels.Set{label: rc.Name}))
		if err != nil {
			return nil, apierrors.NewServiceUnavailable(err.Error())
		}
		// We read with the server's rights, so a label alone must not get a pod read.
		started = append(started, slices.DeleteFunc(selected, func(pod *corev1.Pod) bool {
			return !wanted || !revisions.BelongsTo(pod, rc) || pod.Status.Phase == corev1.PodPending
		})...)
	}
	return started, nil
}

func isHook(pod *corev1.Pod) bool { return pod.Labels[appsv1.HookForLabel] != "" }

func mostTelling(candidates []*corev1.Pod, phase appsv1.RevisionPhase) *corev1.Pod {
	rank := func(pod *corev1.Pod) int {
		return slices.Index([]bool{
			isHook(pod) && pod.Status.Phase != corev1.PodSucceeded && phase != appsv1.RevisionComplete,
			pods.Ready(pod),
			pods.Live(pod),
			true,
		}, true)
	}
	return slices.MinFunc(candidates, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}
