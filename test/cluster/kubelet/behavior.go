package kubelet

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Behavior is what becomes of a pod.
//
// A pod gets the first of: the answer of its namespace's rule (Kubelet.SetRule),
// its Annotation, a container's variable SIMULATE, and the start of an image's
// tag ("web:crash-loop", "web:held-2"). With none of them it is Ready, or, if
// its restart policy is not Always, it succeeds unless its command is "false".
type Behavior string

// The behaviors. All but Succeed and Fail, which are final, can be changed later.
const (
	Ready      Behavior = "ready"       // Running and Ready
	NeverReady Behavior = "never-ready" // Running, but failing its readiness probe
	CrashLoop  Behavior = "crash-loop"  // in CrashLoopBackOff
	Held       Behavior = "held"        // left as it is: a new pod stays Pending
	Succeed    Behavior = "succeed"     // exits with 0
	Fail       Behavior = "fail"        // exits with 1
)

// Annotation names a pod's Behavior.
const Annotation = "test.scalebridge.dev/simulate"

func declaredBehavior(pod *corev1.Pod) Behavior {
	if b := pod.Annotations[Annotation]; b != "" {
		return Behavior(b)
	}
	for _, c := range pod.Spec.Containers {
		for _, env := range c.Env {
			if env.Name == "SIMULATE" {
				return Behavior(env.Value)
			}
		}
		_, tag, _ := strings.Cut(path.Base(c.Image), ":")
		for _, b := range []Behavior{NeverReady, CrashLoop, Held, Succeed, Fail} {
			if strings.HasPrefix(tag, string(b)) {
				return b
			}
		}
	}
	switch command := pod.Spec.Containers[0].Command; {
	case pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		return Ready
	case len(command) > 0 && path.Base(command[0]) == "false":
		return Fail
	default:
		return Succeed
	}
}

// status returns what a kubelet would report of the pod. It keeps the times of
// what has not changed, so that a settled pod gives the status it already has.
func status(pod *corev1.Pod, b Behavior, now metav1.Time) corev1.PodStatus {
	s := *pod.Status.DeepCopy()
	if b == Held || s.Phase == corev1.PodSucceeded || s.Phase == corev1.PodFailed {
		return s
	}
	if s.StartTime == nil {
		s.StartTime = &now
	}
	s.Phase = corev1.PodRunning
	container := corev1.ContainerStatus{Ready: b == Ready}
	switch b {
	case CrashLoop:
		container.RestartCount = 3
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off restarting failed container"}
		container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}
	case Succeed:
		s.Phase = corev1.PodSucceeded
		container.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: *s.StartTime, FinishedAt: now}
	case Fail:
		s.Phase = corev1.PodFailed
		container.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", StartedAt: *s.StartTime, FinishedAt: now}
	default:
		container.State.Running = &corev1.ContainerStateRunning{StartedAt: *s.StartTime}
	}
	s.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		container.Name, container.Image = c.Name, c.Image
		s.ContainerStatuses = append(s.ContainerStatuses, container)
	}
	setCondition(&s, corev1.PodInitialized, true, now)
	setCondition(&s, corev1.ContainersReady, b == Ready, now)
	setCondition(&s, corev1.PodReady, b == Ready, now)
	return s
}

func setCondition(s *corev1.PodStatus, kind corev1.PodConditionType, holds bool, now metav1.Time) {
	want := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: now}
	if holds {
		want.Status = corev1.ConditionTrue
	}
	switch i := slices.IndexFunc(s.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); {
	case i < 0:
		s.Conditions = append(s.Conditions, want)
	case s.Conditions[i].Status != want.Status:
		s.Conditions[i] = want
	}
}

// IsReady reports whether a pod takes traffic: it is Ready and not terminating.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
