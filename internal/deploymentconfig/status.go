package deploymentconfig

import (
	"context"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// Reasons of the Progressing condition. `oc rollout status` ends on the first four.
const (
	reasonComplete  = "NewReplicationControllerAvailable"
	reasonFailed    = "ProgressDeadlineExceeded"
	reasonCancelled = "RolloutCancelled"
	reasonPaused    = "DeploymentConfigPaused"

	reasonRunning      = "ReplicationControllerUpdated"
	reasonCreateError  = "ReplicationControllerCreateError"
	reasonNameInUse    = "ReplicationControllerNameInUse"
	reasonHookError    = "HookPodCreateError"
	reasonHookStuck    = "HookPodNotRunning"
	reasonImageMissing = "ImageMissing"
	reasonNotTriggered = "WaitingForTrigger"
)

// report writes the status, if anything in it has changed.
func (p *pass) report(ctx context.Context) error {
	status := p.status(p.config)
	if equality.Semantic.DeepEqual(&p.config.Status, &status) {
		return nil
	}
	updated := *p.config
	updated.Status = status
	_, err := p.client.DeploymentConfigs(updated.Namespace).UpdateStatus(ctx, &updated, metav1.UpdateOptions{})
	// Either means that the config has changed, and that change brings the next sync.
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// status describes the revisions. What others own of config's status is carried over.
func (p *pass) status(config *appsv1.DeploymentConfig) appsv1.DeploymentConfigStatus {
	status := config.Status
	status.Conditions = slices.Clone(status.Conditions)
	status.ObservedGeneration = max(status.ObservedGeneration, config.Generation)
	// Adopted revisions can be ahead of a new config.
	status.LatestVersion = max(status.LatestVersion, p.newestNumber())
	status.Replicas, status.UpdatedReplicas, status.ReadyReplicas, status.AvailableReplicas = 0, 0, 0, 0

	var sized int64
	var failure *corev1.ReplicationControllerCondition
	for _, r := range p.owned {
		sized += int64(r.state.Replicas)
		status.Replicas += r.state.Pods
		status.ReadyReplicas += r.state.Ready
		status.AvailableReplicas += r.state.Available
		if r.state.Number == status.LatestVersion {
			status.UpdatedReplicas = r.state.Pods
		}
		if r.failure != nil {
			failure = r.failure
		}
	}
	status.UnavailableReplicas = max(int32(min(sized, math.MaxInt32))-status.AvailableReplicas, 0)

	if p.available() {
		p.setCondition(&status, appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Deployment config has minimum availability.")
	} else {
		p.setCondition(&status, appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Deployment config does not have minimum availability.")
	}
	progressing, reason, message := p.progress(status.LatestVersion)
	p.setCondition(&status, appsv1.DeploymentProgressing, progressing, reason, message)
	if failure != nil {
		p.setCondition(&status, appsv1.DeploymentReplicaFailure, corev1.ConditionTrue, failure.Reason, failure.Message)
	} else if i := indexOf(&status, appsv1.DeploymentReplicaFailure); i >= 0 {
		status.Conditions = slices.Delete(status.Conditions, i, i+1)
	}
	return status
}

// available reports whether the revisions have as many available pods as the strategy asks for.
func (p *pass) available() bool {
	var available int32
	for _, r := range p.owned {
		available += r.state.Available
	}
	_, unavailable := p.rules.Slack()
	return available >= max(p.rules.Replicas-unavailable, 1)
}

// progress never calls a config rolled out while a revision is due, or `oc rollout status` would
// return before the rollout has begun.
func (p *pass) progress(latest int64) (status corev1.ConditionStatus, reason, message string) {
	name, newest := revisions.Name(p.config.Name, latest), p.newest()
	finished := newest != nil && newest.state.Number == latest && newest.state.Finished() && p.triggered() == nil
	switch {
	case p.obstacle != nil && (!finished || p.obstacle.reason == reasonImageMissing):
		return corev1.ConditionFalse, p.obstacle.reason, p.obstacle.message
	case p.config.Spec.Paused && !finished:
		return corev1.ConditionUnknown, reasonPaused, "deployment config is paused"
	case latest == 0:
		return corev1.ConditionUnknown, reasonNotTriggered, "no trigger starts the first revision; use `oc rollout latest`, or add a ConfigChange trigger"
	case !finished:
		return corev1.ConditionTrue, reasonRunning, fmt.Sprintf("replication controller %q is progressing", name)
	case newest.state.Phase == appsv1.RevisionComplete:
		return corev1.ConditionTrue, reasonComplete, fmt.Sprintf("replication controller %q successfully rolled out", name)
	case newest.state.Cancelled:
		return corev1.ConditionFalse, reasonCancelled, fmt.Sprintf("rollout of replication controller %q was cancelled", name)
	default:
		return corev1.ConditionFalse, reasonFailed, fmt.Sprintf("replication controller %q has failed progressing: %s", name, newest.state.Reason)
	}
}

func (p *pass) setCondition(status *appsv1.DeploymentConfigStatus, kind appsv1.DeploymentConditionType, value corev1.ConditionStatus, reason, message string) {
	i := indexOf(status, kind)
	if i < 0 {
		i, status.Conditions = len(status.Conditions), append(status.Conditions, appsv1.DeploymentCondition{Type: kind})
	}
	condition, now := &status.Conditions[i], metav1.NewTime(p.now)
	if condition.Status != value {
		condition.LastTransitionTime = now
	}
	if condition.Status != value || condition.Reason != reason || condition.Message != message {
		condition.Status, condition.Reason, condition.Message, condition.LastUpdateTime = value, reason, message, now
	}
}

func indexOf(status *appsv1.DeploymentConfigStatus, kind appsv1.DeploymentConditionType) int {
	return slices.IndexFunc(status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == kind })
}
