package cutover

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	kubeappsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
)

// recordAnnotation holds the record, and so marks a Deployment as one that a cutover made.
const recordAnnotation = "scalebridge.dev/cutover"

// scene is the cluster at one moment.
type scene struct {
	state
	// rawConfig has the fields that only OpenShift knows, too.
	rawConfig   *unstructured.Unstructured
	dc          *appsv1.DeploymentConfig
	deploy      *kubeappsv1.Deployment
	pods        map[Kind][]corev1.Pod
	autoscalers []autoscaler
}

// locate finds the group in which the user can read the config, and the kinds of autoscalers that there are.
func (c *Cutover) locate(ctx context.Context) error {
	var first error
	for _, api := range []schema.GroupVersion{openshiftappsv1.SchemeGroupVersion, appsv1.SchemeGroupVersion} {
		c.configAPI = api
		_, err := c.resourceOf(Config).Get(ctx, c.Name, metav1.GetOptions{})
		if err == nil {
			return c.locateAutoscalers(ctx)
		}
		if first == nil {
			first = err
		}
		if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			break
		}
	}
	return fmt.Errorf("reading %s in %s: %w", c.nameOf(Config), c.Namespace, first)
}

func (c *Cutover) apiOf(kind Kind) schema.GroupVersion {
	if kind == Config {
		return c.configAPI
	}
	return kubeappsv1.SchemeGroupVersion
}

func (c *Cutover) resourceOf(kind Kind) dynamic.ResourceInterface {
	resource := map[Kind]string{Config: "deploymentconfigs", Deployment: "deployments"}[kind]
	return c.Dynamic.Resource(c.apiOf(kind).WithResource(resource)).Namespace(c.Namespace)
}

func (c *Cutover) nameOf(kind Kind) string {
	return map[Kind]string{Config: "dc/", Deployment: "deployment/"}[kind] + c.Name
}

func (c *Cutover) observe(ctx context.Context) (*scene, error) {
	s := &scene{dc: &appsv1.DeploymentConfig{}, pods: map[Kind][]corev1.Pod{}}
	var err error
	// These come first: once they are seen to be held, the counts that are read next are final.
	if s.autoscalers, err = c.listAutoscalers(ctx); err != nil {
		return nil, err
	}
	for _, a := range s.autoscalers {
		s.scaled = append(s.scaled, a.scales)
	}
	if s.rawConfig, err = c.resourceOf(Config).Get(ctx, c.Name, metav1.GetOptions{}); err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(s.rawConfig.Object, s.dc)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", c.nameOf(Config), err)
	}
	deploy, err := c.Kube.AppsV1().Deployments(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
	if err == nil {
		s.deploy, s.record = deploy, &record{}
		if json.Unmarshal([]byte(deploy.Annotations[recordAnnotation]), s.record) != nil {
			return nil, final{fmt.Errorf("%s exists, and no cutover made it; if it is a first try at replacing %s, point its autoscalers back, delete it, and run this again",
				c.nameOf(Deployment), c.nameOf(Config))}
		}
	} else if !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading %s: %w", c.nameOf(Deployment), err)
	}

	list, err := c.Kube.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set{appsv1.ConfigPodLabel: c.Name}.String()})
	if err != nil {
		return nil, fmt.Errorf("listing the pods: %w", err)
	}
	for _, pod := range list.Items {
		// The labels are the same on both sides, so only the owner tells them apart.
		switch owner := metav1.GetControllerOf(&pod); {
		case owner == nil, pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		case owner.Kind == "ReplicationController":
			s.pods[Config] = append(s.pods[Config], pod)
		case owner.Kind == "ReplicaSet" && owner.Name == c.Name+"-"+pod.Labels[kubeappsv1.DefaultDeploymentUniqueLabelKey]:
			s.pods[Deployment] = append(s.pods[Deployment], pod)
		}
	}
	s.revision = s.dc.Status.LatestVersion
	s.config = workloadOf(s.dc.Spec.Replicas, s.pods[Config], s.dc.Status.AvailableReplicas)
	s.deployment = workloadOf(nil, s.pods[Deployment], 0)
	if s.deploy != nil {
		s.deployment = workloadOf(deploy.Spec.Replicas, s.pods[Deployment], deploy.Status.AvailableReplicas)
	}
	return s, nil
}

// workloadOf believes the lower of two counts: the status knows of minReadySeconds, but lags.
func workloadOf(replicas *int32, all []corev1.Pod, available int32) workload {
	w := workload{replicas: ptr.Deref(replicas, 0), pods: int32(len(all))}
	for _, pod := range all {
		if pods.Live(&pod) {
			if w.live++; pods.Ready(&pod) {
				w.ready++
			}
		}
	}
	w.ready = min(w.ready, available)
	return w
}

// trouble says why a workload lacks ready pods, if the cluster knows.
func (s *scene) trouble(kind Kind) string {
	if kind == Deployment && s.deploy != nil {
		for _, condition := range s.deploy.Status.Conditions {
			if condition.Type == kubeappsv1.DeploymentReplicaFailure {
				return condition.Message
			}
		}
	}
	for _, condition := range s.dc.Status.Conditions {
		if kind == Config && condition.Type == appsv1.DeploymentReplicaFailure {
			return condition.Message
		}
	}
	for _, pod := range s.pods[kind] {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
				return fmt.Sprintf("pod %s: %s: %s", pod.Name, waiting.Reason, waiting.Message)
			}
		}
		for _, condition := range pod.Status.Conditions {
			if condition.Reason == corev1.PodReasonUnschedulable {
				return fmt.Sprintf("pod %s: %s", pod.Name, condition.Message)
			}
		}
	}
	return ""
}
