package e2e

import (
	"encoding/json"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestRolloutIsStartedByInstantiate(t *testing.T) {
	t.Parallel()
	web := newRolloutSubject(t)
	web.Apply(rolloutManifest("web:1", "triggers: []"))
	web.waitFor(0, "WaitingForTrigger")
	force := &appsv1.DeploymentRequest{Name: "web", Force: true}

	answer, err := web.post("instantiate", "DeploymentRequest", nil)
	clustertest.Must(t, err)
	rolloutMentions(t, string(answer), `"kind":"Status"`, `"code":204`)
	_, err = web.configs().Instantiate(t.Context(), "web", force, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	clustertest.Must(t, err)
	if _, err := web.post("instantiate", "DeploymentRequest", map[string]any{"name": "other", "force": true}); !apierrors.IsBadRequest(err) {
		t.Errorf("another name in the body gave %v, want 400", err)
	}
	if _, err := web.configs().Instantiate(t.Context(), "other", &appsv1.DeploymentRequest{Force: true}, metav1.CreateOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("a config that does not exist gave %v, want 404", err)
	}
	viewer := rolloutSubject{web.UserWithRole("viewer", "view"), t}
	if _, err := viewer.configs().Instantiate(t.Context(), "web", force, metav1.CreateOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a viewer got %v, want 403", err)
	}
	web.waitFor(0, "WaitingForTrigger")

	config, err := web.configs().Instantiate(t.Context(), "web", force, metav1.CreateOptions{})
	clustertest.Must(t, err)
	if config.Generation != 2 || config.Status.LatestVersion != 1 || config.Status.Details.Causes[0].Type != appsv1.DeploymentTriggerManual {
		t.Errorf("the answer has generation %d and the status %+v", config.Generation, config.Status)
	}
	web.waitFor(1, rolloutComplete)
	web.setImage("web:2")
	web.waitFor(1, rolloutComplete)

	web.patch(`{"spec":{"paused":true}}`)
	if _, err := web.configs().Instantiate(t.Context(), "web", force, metav1.CreateOptions{}); !apierrors.IsInvalid(err) {
		t.Errorf("a paused config gave %v, want 422", err)
	}
}

func TestRollbackKnowsWhichRevisionsWereHealthy(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1")
	rollback := func(revision int) (image string, err error) {
		answer, err := web.post("rollback", "DeploymentConfigRollback", map[string]any{"spec": map[string]any{"revision": revision, "includeTemplate": true}})
		if err != nil {
			return "", err
		}
		var config appsv1.DeploymentConfig
		clustertest.Must(t, json.Unmarshal(answer, &config))
		if config.APIVersion != "apps.openshift.io/v1" || config.Status.LatestVersion != 4 {
			t.Errorf("the answer is %s at version %d", config.APIVersion, config.Status.LatestVersion)
		}
		return config.Spec.Template.Spec.Containers[0].Image, nil
	}
	refuses := func(revision int, reason string) {
		t.Helper()
		_, err := rollback(revision)
		if !apierrors.IsInvalid(err) {
			t.Fatalf("revision %d gave %v, want 422", revision, err)
		}
		rolloutMentions(t, err.Error(), reason)
	}
	gives := func(revision int, want string) {
		t.Helper()
		if image, err := rollback(revision); err != nil || image != want {
			t.Errorf("revision %d gave %q, %v; want %q", revision, image, err, want)
		}
	}

	refuses(0, "no previous")
	web.setImage("web:crash-loop")
	web.waitForSizes(1, 1)
	web.setImage("web:3")
	web.waitFor(3, rolloutComplete)

	gives(0, "web:1")
	refuses(2, appsv1.AllowUnhealthyRollbackAnnotation)
	refuses(3, "already the latest")
	refuses(9, "no such")
	refuses(-1, "negative")
	web.patch(`{"metadata":{"annotations":{%q:"true"}}}`, appsv1.AllowUnhealthyRollbackAnnotation)
	gives(2, "web:crash-loop")
	gives(0, "web:1")
	web.waitFor(3, rolloutComplete)
}
