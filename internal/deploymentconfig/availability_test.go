package deploymentconfig

import (
	"testing"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/install"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/fake"
	"scalebridge.dev/scalebridge/pkg/generated/informers/externalversions"
)

func TestRateLimitingNeverDelaysAvailable(t *testing.T) {
	for name, tc := range map[string]struct {
		reported    corev1.ConditionStatus
		available   int32
		wantWritten bool
	}{
		"it becomes available":   {reported: corev1.ConditionFalse, available: 4, wantWritten: true},
		"it becomes unavailable": {reported: corev1.ConditionTrue, available: 0, wantWritten: true},
		"only numbers change":    {reported: corev1.ConditionTrue, available: 3},
	} {
		t.Run(name, func(t *testing.T) {
			config := flappingConfig(tc.reported)
			client := fake.NewSimpleClientset(config)
			c := controllerOutOfBudget(t, client, config, tc.available)
			if err := c.sync(t.Context(), cache.MetaObjectToName(config)); err != nil {
				t.Fatal(err)
			}
			stored, err := client.AppsV1().DeploymentConfigs(config.Namespace).Get(t.Context(), config.Name, metav1.GetOptions{})
			if err != nil {
				t.Fatal(err)
			}
			if written := stored.Status.ObservedGeneration == config.Generation; written != tc.wantWritten {
				t.Errorf("the status was written: %t, want %t", written, tc.wantWritten)
			}
			if got := stored.Status.Conditions[0].Status; (got != tc.reported) != tc.wantWritten {
				t.Errorf("Available went from %s to %s", tc.reported, got)
			}
		})
	}
}

// flappingConfig has four replicas, and has just been scaled twice.
func flappingConfig(available corev1.ConditionStatus) *appsv1.DeploymentConfig {
	now := metav1.NewTime(time.Now().Add(flapWindow / 2))
	config := &appsv1.DeploymentConfig{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1", Generation: 3},
		Spec: appsv1.DeploymentConfigSpec{
			Replicas: new(int32(4)),
			Template: &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web:1"}}}},
		},
		Status: appsv1.DeploymentConfigStatus{
			LatestVersion: 1,
			Conditions:    []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: available}},
		},
	}
	config.Status.History = []scalebridgev1.ScaleChange{{Time: now}, {Time: now}}
	install.NewScheme().Default(config)
	return config
}

// controllerOutOfBudget has the config in its caches, with a complete revision.
func controllerOutOfBudget(t *testing.T, client *fake.Clientset, config *appsv1.DeploymentConfig, available int32) *Controller {
	t.Helper()
	rc, err := revisions.New(config)
	if err != nil {
		t.Fatal(err)
	}
	rc.Annotations[appsv1.PhaseAnnotation] = string(appsv1.RevisionComplete)
	rc.Spec.Replicas, rc.Status.Replicas, rc.Status.AvailableReplicas = config.Spec.Replicas, *config.Spec.Replicas, available

	host := kubefake.NewClientset(shop, rc)
	configs := externalversions.NewSharedInformerFactory(client, 0).Apps().V1().DeploymentConfigs()
	c, err := New(Config{
		Client: client.AppsV1(), Configs: configs, Host: host, HostInformers: informers.NewSharedInformerFactory(host, 0),
		Pods: &pods.Cache{}, Recorder: &record.FakeRecorder{},
	})
	if err != nil {
		t.Fatal(err)
	}
	c.flapSyncs = rate.NewLimiter(0, 0)
	if err := configs.Informer().GetStore().Add(config); err != nil {
		t.Fatal(err)
	}
	if err := c.revisions.Add(newRevision(rc, revisions.FingerprintOfRevision(rc))); err != nil {
		t.Fatal(err)
	}
	return c
}
