package deploymentconfig

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/rollout"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// The Events of a pending hook are read again after half its age, within these limits.
const (
	shortestEventPause = 2 * time.Second
	longestEventPause  = time.Minute
)

// hookTrouble says why a hook's pod does not start, or how it failed.
func (p *pass) hookTrouble(ctx context.Context, pod *corev1.Pod) string {
	if trouble := troubleOf(&pod.Status); trouble != "" || pod.Status.Phase != corev1.PodPending || p.newest().state.Finished() {
		return trouble
	}
	// Of a volume that it cannot mount, or a sandbox that it cannot make, the kubelet tells only in
	// Events, and those do not wake us.
	p.loop.AddAfter(cache.MetaObjectToName(p.config), min(max(p.now.Sub(pod.CreationTimestamp.Time)/2, shortestEventPause), longestEventPause))
	warnings, err := p.host.Events(pod.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.Set{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning}.String(),
	})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not read the Events of a pending hook", "pod", klog.KObj(pod))
		return ""
	}
	// The status tells of scheduling for just as long as that is the trouble.
	events := slices.DeleteFunc(warnings.Items, func(event corev1.Event) bool { return event.Reason == "FailedScheduling" })
	if len(events) == 0 {
		return ""
	}
	last := slices.MaxFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return withMessage(last.Reason, last.Message)
}

// troubleOf quotes the kubelet or the scheduler. It is empty for a pod that is on its way.
func troubleOf(status *corev1.PodStatus) string {
	// The pod's own reason, such as Evicted, is the cause of whatever its containers say.
	if status.Reason != "" {
		return withMessage(status.Reason, status.Message)
	}
	// Admission may have added containers.
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		var trouble string
		switch waiting, ended, before := container.State.Waiting, container.State.Terminated, container.LastTerminationState.Terminated; {
		case ended != nil && ended.ExitCode != 0:
			trouble = exitOf(ended)
		case !pods.Stuck(waiting):
			continue
		case waiting.Reason == "CrashLoopBackOff" && before != nil:
			trouble = waiting.Reason + " after " + exitOf(before)
		default:
			trouble = withMessage(waiting.Reason, waiting.Message)
		}
		if container.Name == revisions.HookContainer {
			return trouble
		}
		// A sidecar is killed when the hook has ended, which is no cause of anything.
		if !slices.ContainsFunc(status.ContainerStatuses, hookHasEnded) {
			return fmt.Sprintf("container %q: %s", container.Name, trouble)
		}
	}
	for _, condition := range status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return withMessage(condition.Reason, condition.Message)
		}
	}
	return ""
}

func hookHasEnded(container corev1.ContainerStatus) bool {
	return container.Name == revisions.HookContainer && container.State.Terminated != nil
}

func exitOf(ended *corev1.ContainerStateTerminated) string {
	exit := fmt.Sprintf("exit code %d", ended.ExitCode)
	if ended.Reason != "" {
		exit += " (" + ended.Reason + ")"
	}
	return withMessage(exit, ended.Message)
}

// withMessage cuts the message short: a container can write 4 KiB of it.
func withMessage(reason, message string) string {
	if message == "" {
		return reason
	}
	return fmt.Sprintf("%s: %.512s", reason, message)
}

// reportHooks tells of the troubles that do not fail the revision: next is the newest one after the step.
func (p *pass) reportHooks(state *rollout.State, next *rollout.Revision) {
	for stage, pod := range state.HookPods {
		if pod.Trouble == "" || pod.Succeeded {
			continue
		}
		name := revisions.HookPodName(p.newest().Name, stage)
		switch {
		case slices.Contains(next.Progress.HooksDone, stage) || next.Phase == appsv1.RevisionComplete:
			p.event(corev1.EventTypeWarning, "HookIgnored", "The rollout goes on without the %s hook in pod %q: %s", stage, name, pod.Trouble)
		case stage == next.Progress.Stage && !state.Paused && p.obstacle == nil:
			p.obstacle = &obstacle{reasonHookStuck, fmt.Sprintf("the %s hook is not running in pod %q: %s", stage, name, pod.Trouble)}
		}
	}
}
