package deploymentconfig

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

func TestALogGoesPastAHookOnlyAsFarAsItsOptionsAllow(t *testing.T) {
	const podLog = "fake logs"
	config := &appsv1.DeploymentConfig{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "config"},
		Spec:       appsv1.DeploymentConfigSpec{Template: &corev1.PodTemplateSpec{}},
		Status:     appsv1.DeploymentConfigStatus{LatestVersion: 1},
	}
	rc, err := revisions.New(config)
	if err != nil {
		t.Fatal(err)
	}
	rc.UID, rc.Spec.Replicas, rc.Annotations[appsv1.PhaseAnnotation] = "revision", new(int32(1)), string(appsv1.RevisionComplete)
	pod := func(name, label string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, UID: types.UID(name), OwnerReferences: []metav1.OwnerReference{{UID: rc.UID}},
			Labels: map[string]string{label: rc.Name, appsv1.HookTypeLabel: name},
		}}
	}
	mid := pod("hook-mid", appsv1.HookForLabel)
	host := fake.NewClientset(rc, pod("hook-pre", appsv1.HookForLabel), mid, pod("hook-post", appsv1.HookForLabel), pod("replica", appsv1.RevisionPodLabel))
	factory := informers.NewSharedInformerFactory(host, 0)
	cached, err := pods.NewCache(factory.Core().V1().Pods())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	factory.Start(ctx.Done())
	cache.WaitForCacheSync(ctx.Done(), cached.HasSynced)

	for name, test := range map[string]struct {
		options apps.DeploymentLogOptions
		want    string
	}{
		"not followed":         {apps.DeploymentLogOptions{}, podLog},
		"followed":             {apps.DeploymentLogOptions{Follow: true}, strings.Repeat(podLog, 3)},
		"the hooks' container": {apps.DeploymentLogOptions{Follow: true, Container: revisions.HookContainer}, strings.Repeat(podLog, 2)},
		"a limit on the whole": {apps.DeploymentLogOptions{Follow: true, LimitBytes: new(int64(len(podLog) + 1))}, podLog + podLog[:1]},
	} {
		log := &logStream{logs: &logREST{host: host.CoreV1(), pods: cached}, config: internal(config), number: 1, first: mid, options: &test.options}
		stream, _, _, err := log.InputStream(ctx, "", "")
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(stream); err != nil || ctx.Err() != nil || string(got) != test.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, test.want)
		}
		stream.Close()
	}
}
