package deploymentconfig

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// nextPodPoll slows down, since a rollout can stand still for hours.
var nextPodPoll = wait.Backoff{Duration: podPoll, Factor: 1.5, Cap: 5 * time.Second, Steps: math.MaxInt}

// logStream is the log of a pod of one revision. If that is a hook and is followed, the later hooks
// come after it, and then a replica. The zero value is an empty log.
type logStream struct {
	logs    *logREST
	config  *apps.DeploymentConfig
	number  int64
	first   *corev1.Pod
	options *apps.DeploymentLogOptions
}

func (*logStream) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (s *logStream) DeepCopyObject() runtime.Object { return new(*s) }

func (s *logStream) InputStream(ctx context.Context, _, _ string) (stream io.ReadCloser, flush bool, mimeType string, err error) {
	if s.first == nil {
		return http.NoBody, false, "text/plain", nil
	}
	log, err := s.open(ctx, s.first)
	if err != nil || !s.options.Follow || !isHook(s.first) {
		return log, s.options.Follow, "text/plain", err
	}
	reader, writer := io.Pipe()
	go func() {
		defer writer.Close()
		// The status code has been sent, so the log is the only place for an error.
		if err := s.follow(ctx, log, writer); err != nil && ctx.Err() == nil {
			fmt.Fprintf(writer, "error: cannot follow %s any further: %v\n", revisions.Name(s.config.Name, s.number), err)
		}
	}()
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(reader, ptr.Deref(s.options.LimitBytes, math.MaxInt64)), reader}, true, "text/plain", nil
}

func (s *logStream) open(ctx context.Context, pod *corev1.Pod) (io.ReadCloser, error) {
	container := s.options.Container
	if isHook(pod) {
		// Admission may have added others.
		container = revisions.HookContainer
	}
	return s.logs.host.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
		Container:    container,
		Follow:       s.options.Follow,
		SinceSeconds: s.options.SinceSeconds,
		SinceTime:    s.options.SinceTime,
		Timestamps:   s.options.Timestamps,
		TailLines:    s.options.TailLines,
		LimitBytes:   s.options.LimitBytes,
	}).Stream(ctx)
}

// follow copies the log of the first pod, which is open, and of those after it.
func (s *logStream) follow(ctx context.Context, log io.ReadCloser, out io.Writer) error {
	shown := sets.New[types.UID]()
	for pod := s.first; ; {
		_, err := io.Copy(out, log)
		log.Close()
		if err != nil || !isHook(pod) {
			return err
		}
		if pod, err = s.next(ctx, shown.Insert(pod.UID)); err != nil || pod == nil {
			return err
		}
		if log, err = s.open(ctx, pod); err != nil {
			return err
		}
	}
}

// next waits for a pod that has not been shown. It returns nil once the revision will get none.
func (s *logStream) next(ctx context.Context, shown sets.Set[types.UID]) (pod *corev1.Pod, err error) {
	err = nextPodPoll.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		existing, err := listRevisions(ctx, s.logs.host, s.config)
		rc := findRevision(existing, s.number)
		if rc == nil {
			return true, err
		}
		started, err := s.logs.startedPods(ctx, rc, s.options.Container)
		if err != nil {
			return true, err
		}
		hooks := slices.DeleteFunc(slices.Clone(started), func(pod *corev1.Pod) bool {
			return !isHook(pod) || shown.Has(pod.UID) || hookOrder(pod, s.first) < 0
		})
		replicas := slices.DeleteFunc(started, isHook)
		phase, onlyHooks := appsv1.RevisionPhase(rc.Annotations[appsv1.PhaseAnnotation]), s.options.Container == revisions.HookContainer
		switch {
		case len(hooks) > 0:
			pod = slices.MinFunc(hooks, hookOrder)
		case phase == appsv1.RevisionFailed:
		case len(replicas) > 0 && !onlyHooks:
			pod = mostTelling(replicas, phase)
		default:
			awaitsReplica := !onlyHooks && *rc.Spec.Replicas != 0
			return phase == appsv1.RevisionComplete && !awaitsReplica, nil
		}
		return true, nil
	})
	return pod, err
}

// hookOrder goes by the stage, since quick hooks are created within the same second.
func hookOrder(a, b *corev1.Pod) int {
	stages := []string{"hook-pre", "hook-mid", "hook-post"}
	return cmp.Compare(slices.Index(stages, a.Labels[appsv1.HookTypeLabel]), slices.Index(stages, b.Labels[appsv1.HookTypeLabel]))
}
