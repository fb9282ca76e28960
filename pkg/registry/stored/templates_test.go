package stored

import (
	"context"
	"runtime"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
)

func TestEqualTemplatesAreKeptOnceAndOnlyWhileInUse(t *testing.T) {
	shared := func(app string) *corev1.PodTemplateSpec {
		config := &apps.DeploymentConfig{}
		config.Spec.Template = &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}}}
		shareTemplate(config)
		return config.Spec.Template
	}
	web := shared("web")
	if db := shared("db"); db.Labels["app"] != "db" {
		t.Errorf("the template of db became that of %s", db.Labels["app"])
	}
	if shared("web") != web {
		t.Error("two equal templates are kept apart")
	}

	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, wait.ForeverTestTimeout, true, func(context.Context) (bool, error) {
		runtime.GC()
		for range templates.Range {
			return false, nil
		}
		return true, nil
	})
	if err != nil {
		t.Errorf("templates that nothing uses are still listed: %v", err)
	}
}
