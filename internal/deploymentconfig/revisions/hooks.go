package revisions

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/rollout"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// HookContainer is the name of a hook pod's only container.
const HookContainer = "lifecycle"

// Hooks returns the hooks of the chosen strategy, by stage.
func Hooks(strategy *appsv1.DeploymentStrategy) map[rollout.Stage]*appsv1.LifecycleHook {
	var pre, mid, post *appsv1.LifecycleHook
	if params := strategy.RollingParams; params != nil && strategy.Type == appsv1.DeploymentStrategyTypeRolling {
		pre, post = params.Pre, params.Post
	}
	if params := strategy.RecreateParams; params != nil && strategy.Type == appsv1.DeploymentStrategyTypeRecreate {
		pre, mid, post = params.Pre, params.Mid, params.Post
	}
	hooks := map[rollout.Stage]*appsv1.LifecycleHook{}
	for stage, hook := range map[rollout.Stage]*appsv1.LifecycleHook{rollout.Pre: pre, rollout.Mid: mid, rollout.Post: post} {
		if hook != nil {
			hooks[stage] = hook
		}
	}
	return hooks
}

// HookPodName returns the name of a revision's hook pod.
func HookPodName(rc string, stage rollout.Stage) string { return rc + "-hook-" + string(stage) }

// NewHookPod returns the pod of a stage's execNewPod hook. It runs as the revision's pods do (same
// account, security context and nodes), but has none of their labels, so nothing takes it for a replica.
func NewHookPod(rc *corev1.ReplicationController, strategy *appsv1.DeploymentStrategy, stage rollout.Stage) (*corev1.Pod, error) {
	hook := Hooks(strategy)[stage]
	exec, spec := hook.ExecNewPod, rc.Spec.Template.Spec.DeepCopy()
	base := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == exec.ContainerName })
	if base < 0 {
		return nil, fmt.Errorf("%s has no container %q; roll out the template that has it", rc.Name, exec.ContainerName)
	}
	spec.Containers = []corev1.Container{hookContainer(rc, &spec.Containers[base], exec, strategy.Resources)}
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return !slices.Contains(exec.Volumes, v.Name) })
	spec.InitContainers, spec.ReadinessGates, spec.TopologySpreadConstraints = nil, nil, nil
	if spec.Affinity != nil {
		// The replicas' rule of one to a node could leave no node for the hook.
		spec.Affinity.PodAntiAffinity = nil
	}
	spec.ActiveDeadlineSeconds = strategy.ActiveDeadlineSeconds
	spec.RestartPolicy = corev1.RestartPolicyNever
	if hook.FailurePolicy == appsv1.LifecycleHookFailurePolicyRetry {
		spec.RestartPolicy = corev1.RestartPolicyOnFailure
	}

	podLabels := labels.Merge(strategy.Labels, labels.Set{appsv1.HookForLabel: rc.Name, appsv1.HookTypeLabel: "hook-" + string(stage)})
	delete(podLabels, appsv1.ConfigPodLabel)
	delete(podLabels, appsv1.RevisionPodLabel)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   rc.Namespace,
			Name:        HookPodName(rc.Name, stage),
			Labels:      podLabels,
			Annotations: labels.Merge(strategy.Annotations, labels.Set{appsv1.RevisionNameAnnotation: rc.Name}),
			// Not as its controller: a ReplicationController releases the pods that its selector misses.
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ReplicationController", Name: rc.Name, UID: rc.UID}},
		},
		Spec: *spec,
	}, nil
}

func hookContainer(rc *corev1.ReplicationController, base *corev1.Container, exec *appsv1.ExecNewPodHook, resources corev1.ResourceRequirements) corev1.Container {
	if len(resources.Requests)+len(resources.Limits) == 0 {
		resources = base.Resources
	}
	// A variable is replaced where it stands, because $(NAME) sees only those before it.
	env := base.Env
	for _, added := range slices.Concat(exec.Env, []corev1.EnvVar{
		{Name: "OPENSHIFT_DEPLOYMENT_NAME", Value: rc.Name},
		{Name: "OPENSHIFT_DEPLOYMENT_NAMESPACE", Value: rc.Namespace},
	}) {
		if i := slices.IndexFunc(env, func(e corev1.EnvVar) bool { return e.Name == added.Name }); i >= 0 {
			env[i] = *added.DeepCopy()
		} else {
			env = append(env, *added.DeepCopy())
		}
	}
	for _, variable := range env {
		if from := variable.ValueFrom; from != nil && from.ResourceFieldRef != nil {
			from.ResourceFieldRef.ContainerName = HookContainer
		}
	}
	return corev1.Container{
		Name:            HookContainer,
		Image:           base.Image,
		ImagePullPolicy: base.ImagePullPolicy,
		Command:         exec.Command,
		WorkingDir:      base.WorkingDir,
		Env:             env,
		EnvFrom:         base.EnvFrom,
		Resources:       resources,
		SecurityContext: base.SecurityContext,
		VolumeMounts:    slices.DeleteFunc(base.VolumeMounts, func(m corev1.VolumeMount) bool { return !slices.Contains(exec.Volumes, m.Name) }),
		VolumeDevices:   slices.DeleteFunc(base.VolumeDevices, func(d corev1.VolumeDevice) bool { return !slices.Contains(exec.Volumes, d.Name) }),
	}
}

// BelongsTo reports whether a pod is a replica or a hook of this very revision, whatever its name and labels.
func BelongsTo(pod *corev1.Pod, rc metav1.Object) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == rc.GetUID() })
}
