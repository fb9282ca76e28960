package revisions

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/rollout"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

var onConfigChange = appsv1.DeploymentTriggerPolicy{Type: appsv1.DeploymentTriggerOnConfigChange}

func onImageChange(tag string, automatic bool, containers ...string) appsv1.DeploymentTriggerPolicy {
	return appsv1.DeploymentTriggerPolicy{Type: appsv1.DeploymentTriggerOnImageChange, ImageChangeParams: &appsv1.DeploymentTriggerImageChangeParams{
		Automatic: automatic, ContainerNames: containers, From: corev1.ObjectReference{Kind: "ImageStreamTag", Namespace: "images", Name: tag},
	}}
}

func newConfig(image string, triggers ...appsv1.DeploymentTriggerPolicy) *appsv1.DeploymentConfig {
	return &appsv1.DeploymentConfig{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "uid"},
		Spec: appsv1.DeploymentConfigSpec{
			Triggers: triggers,
			Selector: map[string]string{"app": "web", "deployment": "mine"},
			Template: &corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web", "deployment": "mine"}},
				Spec: corev1.PodSpec{Containers: []corev1.Container{{
					Name: "web", Image: image,
					Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1000m")}},
				}}},
			},
		},
		Status: appsv1.DeploymentConfigStatus{LatestVersion: 7},
	}
}

func mustNew(t *testing.T, config *appsv1.DeploymentConfig) *corev1.ReplicationController {
	t.Helper()
	rc, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return rc
}

func TestARevisionSelectsOnlyItsOwnPods(t *testing.T) {
	config := newConfig("web:1")
	rc := mustNew(t, config)
	want := map[string]string{"app": "web", "deploymentconfig": "web", "deployment": "web-7"}
	if diff := cmp.Diff(want, rc.Spec.Selector) + cmp.Diff(want, rc.Spec.Template.Labels) + cmp.Diff(newConfig("web:1"), config); diff != "" {
		t.Error(diff)
	}
	if number, ok := Number(rc); number != 7 || !ok {
		t.Errorf("Number = %d, %t", number, ok)
	}
	rc.Name = "a-copy"
	if _, ok := Number(rc); ok {
		t.Error("a copy under another name counts as a revision")
	}
}

func TestWhatTheHostDoesToATemplateStartsNoRevision(t *testing.T) {
	config := newConfig("web:1", onConfigChange, onImageChange("web:latest", true, "web"))
	rc := mustNew(t, config)
	rc.Spec.Template.Spec.DNSPolicy, rc.Spec.Template.Spec.Containers[0].Image = corev1.DNSClusterFirst, "mirror/web:1"
	if details := Triggered(config.Spec.Triggers, config.Spec.Template, FingerprintOfRevision(rc)); details != nil {
		t.Errorf("got %+v", details)
	}
}

func TestAnUnreadableRevisionIsNamed(t *testing.T) {
	for _, encoded := range []string{"", "{", "null", "[]", `{"spec":{}}`} {
		rc := mustNew(t, newConfig("web:1"))
		rc.Annotations[appsv1.EncodedConfigAnnotation] = encoded
		if _, err := Decode(rc); err == nil {
			t.Errorf("%q was decoded", encoded)
		}
	}
}

func TestEachTriggerFiresForItsOwnKindOfChange(t *testing.T) {
	automatic, manual := onImageChange("web:latest", true, "web"), onImageChange("web:latest", false, "web")
	relabelled := newConfig("web:1").Spec.Template
	relabelled.Labels["more"] = "yes"
	latest := []*Fingerprint{nil, FingerprintOf(newConfig("web:1").Spec.Template), FingerprintOf(newConfig("web:0").Spec.Template), FingerprintOf(relabelled)}
	for _, tc := range []struct {
		triggers []appsv1.DeploymentTriggerPolicy
		// With no revision, the same template, another image, and another label.
		want [4]string
	}{
		{nil, [4]string{}},
		{[]appsv1.DeploymentTriggerPolicy{manual}, [4]string{}},
		{[]appsv1.DeploymentTriggerPolicy{onImageChange("web:latest", true, "absent")}, [4]string{}},
		{[]appsv1.DeploymentTriggerPolicy{automatic}, [4]string{"image change", "", "image change", ""}},
		{[]appsv1.DeploymentTriggerPolicy{onConfigChange}, [4]string{"config change", "", "config change", "config change"}},
		{[]appsv1.DeploymentTriggerPolicy{automatic, onConfigChange}, [4]string{"config change", "", "image change", "config change"}},
	} {
		var got [4]string
		for i := range latest {
			if details := Triggered(tc.triggers, newConfig("web:1").Spec.Template, latest[i]); details != nil {
				got[i] = details.Message
			}
		}
		if got != tc.want {
			triggers, _ := json.Marshal(tc.triggers)
			t.Errorf("%s: got %q, want %q", triggers, got, tc.want)
		}
	}
}

func TestResolvingImagesSettlesAtOnce(t *testing.T) {
	const resolved = "registry.example/images/web:a"
	for name, tc := range map[string]struct {
		config *appsv1.DeploymentConfig
		all    bool
		want   string
	}{
		"automatic":           {newConfig("written", onImageChange("web:a", true, "web")), false, resolved},
		"manual":              {newConfig("written", onImageChange("web:a", false, "web")), false, "written"},
		"manual, blank":       {newConfig(" ", onImageChange("web:a", false, "web")), false, resolved},
		"manual, on request":  {newConfig("written", onImageChange("web:a", false, "web")), true, resolved},
		"another container's": {newConfig("written", onImageChange("web:a", true, "other")), false, "written"},
		"no tag":              {newConfig("", onImageChange("web", true, "web")), false, "registry.example/images/web:latest"},
		"no stream":           {newConfig("written", onImageChange("../other/web:a", true, "web")), false, "written"},
		"two for one":         {newConfig("", onImageChange("web:a", true, "web"), onImageChange("web:b", true, "web")), false, resolved},
	} {
		spec := &tc.config.Spec
		changed := ResolveImages(spec, "registry.example/", tc.all)
		if image := spec.Template.Spec.Containers[0].Image; image != tc.want || changed != (tc.want != "written") {
			t.Errorf("%s: the image is %q, and changed is %t", name, image, changed)
		}
		if ResolveImages(spec, "registry.example/", false) {
			t.Errorf("%s: a second resolution changed it again", name)
		}
	}
}

func TestAHookPodTakesOnlyWhatItAsksFor(t *testing.T) {
	config := newConfig("web:1")
	spec := &config.Spec.Template.Spec
	spec.ServiceAccountName, spec.InitContainers = "app", []corev1.Container{{Name: "init"}}
	spec.Volumes = []corev1.Volume{{Name: "data"}, {Name: "config"}}
	container := &spec.Containers[0]
	container.Ports = []corev1.ContainerPort{{HostPort: 80}}
	container.Env = []corev1.EnvVar{{Name: "HOST", Value: "a"}, {Name: "URL", Value: "$(HOST)"}}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "data"}, {Name: "config"}}
	rc := mustNew(t, config)
	before := rc.DeepCopy()

	exec := &appsv1.ExecNewPodHook{ContainerName: "web", Command: []string{"migrate"}, Volumes: []string{"config"}, Env: []corev1.EnvVar{{Name: "HOST", Value: "b"}}}
	strategy := &appsv1.DeploymentStrategy{
		Type: appsv1.DeploymentStrategyTypeRolling, Labels: map[string]string{"team": "a", "deploymentconfig": "web"},
		RollingParams: &appsv1.RollingDeploymentStrategyParams{Pre: &appsv1.LifecycleHook{ExecNewPod: exec}},
	}
	pod, err := NewHookPod(rc, strategy, rollout.Pre)
	if err != nil {
		t.Fatal(err)
	}
	want := corev1.PodSpec{
		ServiceAccountName: "app", RestartPolicy: corev1.RestartPolicyNever, Volumes: []corev1.Volume{{Name: "config"}},
		Containers: []corev1.Container{{
			Name: "lifecycle", Image: "web:1", Command: exec.Command, Resources: container.Resources, VolumeMounts: []corev1.VolumeMount{{Name: "config"}},
			Env: []corev1.EnvVar{
				{Name: "HOST", Value: "b"}, {Name: "URL", Value: "$(HOST)"},
				{Name: "OPENSHIFT_DEPLOYMENT_NAME", Value: "web-7"}, {Name: "OPENSHIFT_DEPLOYMENT_NAMESPACE", Value: "shop"},
			},
		}},
	}
	labels := map[string]string{"team": "a", appsv1.HookForLabel: "web-7", appsv1.HookTypeLabel: "hook-pre"}
	if diff := cmp.Diff(want, pod.Spec) + cmp.Diff(labels, pod.Labels) + cmp.Diff(before, rc); diff != "" {
		t.Error(diff)
	}

	exec.ContainerName = "later"
	if _, err := NewHookPod(rc, strategy, rollout.Pre); err == nil {
		t.Error("a container that the revision lacks gave no error")
	}
}
