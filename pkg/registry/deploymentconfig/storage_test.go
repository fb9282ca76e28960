package deploymentconfig_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/deploymentconfig"
	rt "scalebridge.dev/scalebridge/test/registrytest"
)

type config = apps.DeploymentConfig

type fixture struct {
	rt.Resource
	server      *rt.Server
	instantiate rest.NamedCreater
}

// newFixture has a host that answers each trial of a template with verdict, or accepts it.
func newFixture(t *testing.T, verdict *apierrors.StatusError) fixture {
	t.Helper()
	s := rt.NewServer(t)
	s.Host.Mux.HandleFunc("POST /api/v1/namespaces/shop/replicationcontrollers", func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("dryRun") {
			t.Error("the registry created a ReplicationController")
		}
		if verdict == nil {
			rt.Reply(w, http.StatusCreated, corev1.ReplicationController{})
			return
		}
		status := verdict.ErrStatus
		status.APIVersion, status.Kind = "v1", "Status"
		rt.Reply(w, int(status.Code), status)
	})
	s.Host.Mux.HandleFunc("GET /api/v1/namespaces/shop/replicationcontrollers", func(w http.ResponseWriter, _ *http.Request) {
		rt.Reply(w, http.StatusOK, corev1.ReplicationControllerList{})
	})
	resources, err := deploymentconfig.NewStorage(deploymentconfig.Config{
		Typer: s.Scheme, Options: s, Reader: s.Reader, Scale: s.Scale, Autoscalers: s.Autoscalers, Host: s.Host.Client.CoreV1(), Pods: s.Pods,
	})
	rt.Must(t, err)
	return fixture{rt.Serve(t, resources, "deploymentconfigs"), s, resources["deploymentconfigs/instantiate"].(rest.NamedCreater)}
}

// manifest has no count, and a maximum of 20.
func (f fixture) manifest(t *testing.T) *config {
	t.Helper()
	sent := &appsv1.DeploymentConfig{ObjectMeta: metav1.ObjectMeta{Namespace: rt.Namespace, Name: rt.Name}, Spec: appsv1.DeploymentConfigSpec{
		MaxReplicas: new(int32(20)),
		Template: &corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web:1"}}},
		},
	}}
	f.server.Scheme.Default(sent)
	decoded := &config{}
	rt.Must(t, f.server.Scheme.Convert(sent, decoded, nil))
	return decoded
}

func withConfig(t *testing.T) fixture {
	t.Helper()
	f := newFixture(t, nil)
	rt.Must(t, f.Create(rt.As(t, rt.Author), f.manifest(t)))
	return f
}

func TestANewConfigStartsAtItsMinimumWithNoStatus(t *testing.T) {
	f, ctx := newFixture(t, nil), rt.As(t, rt.Author)
	tooMany := f.manifest(t)
	tooMany.Spec.Replicas = new(int32(21))
	rt.Refused(t, f.Create(ctx, tooMany), http.StatusUnprocessableEntity, "spec.maxReplicas")

	exported := f.manifest(t)
	exported.Spec.MinReplicas = new(int32(3))
	exported.Status.LatestVersion, exported.Status.History = 7, []scalebridge.ScaleChange{{To: 9}}
	rt.Must(t, f.Create(ctx, exported))
	if scale := rt.Get[*autoscaling.Scale](t, f.Scale); scale.Replicas != 3 || scale.Selector != "app=web,deploymentconfig=web" {
		t.Errorf("got the Scale %+v, want 3 replicas and a selector before there is a pod", scale)
	}
	if history := rt.Get[*config](t, f.Store).Status.History; len(history) > 0 {
		t.Errorf("a client's history was stored: %v", history)
	}
	// Scripts written for OpenShift count on these columns, with no age among them.
	if diff := cmp.Diff(map[string]any{
		"Name": "web", "Revision": int64(0), "Desired": int64(3), "Current": int64(0), "Triggered By": "config",
		"Containers": "web", "Images": "web:1", "Selector": "app=web",
	}, f.Row(t)); diff != "" {
		t.Errorf("row (-want +got):\n%s", diff)
	}
}

func TestOnlyAVerdictOnTheTemplateRefusesIt(t *testing.T) {
	f := newFixture(t, apierrors.NewInvalid(schema.GroupKind{Kind: "ReplicationController"}, "web-1",
		field.ErrorList{field.Required(field.NewPath("spec", "template", "spec", "volumes"), "says the host")}))
	rt.Refused(t, f.Create(rt.As(t, rt.Author), f.manifest(t)), http.StatusUnprocessableEntity, "spec.template.spec.volumes: Required value: says the host")

	f = newFixture(t, apierrors.NewServiceUnavailable("an outage"))
	var warnings rt.Warnings
	rt.Must(t, f.Create(warnings.Of(rt.As(t, rt.Author)), f.manifest(t)))
	rt.Mention(t, warnings, "stored unchecked")
}

func TestAWriteOfTheWholeConfigKeepsTheRulesOfTheScale(t *testing.T) {
	f, ctx := withConfig(t), rt.As(t, rt.Author)
	rt.Must(t, rt.PutScale(ctx, f.Scale, 8, ""))
	scaled := rt.Get[*config](t, f.Store)

	rt.Must(t, rt.Patch(ctx, f.Store, func(c *config) { c.Spec.Replicas, c.Status.History = nil, nil }))
	rt.Must(t, rt.Patch(ctx, f.Status, func(c *config) { c.Spec.Replicas, c.Status.History = new(int32(2)), nil }))
	rt.Must(t, rt.PutScale(ctx, f.Scale, 8, ""))
	rt.Must(t, rt.PutScale(ctx, f.Scale, 9, "", metav1.DryRunAll))
	rt.Refused(t, rt.Patch(ctx, f.Store, func(c *config) { c.Spec.Replicas = new(int32(21)) }), http.StatusUnprocessableEntity, "spec.maxReplicas")
	if diff := cmp.Diff(scaled, rt.Get[*config](t, f.Store)); diff != "" {
		t.Fatalf("writes that should store nothing did (-before +after):\n%s", diff)
	}

	rt.Must(t, rt.Patch(ctx, f.Store, func(c *config) { c.Spec.MaxReplicas = new(int32(5)) }))
	got := rt.Get[*config](t, f.Store)
	if last := got.Status.History[0]; *got.Spec.Replicas != 5 || last.From != 8 || last.Reason != scalebridge.ScaleReasonClamped {
		t.Errorf("a tighter bound left the count %d and the entry %+v, want 8 clamped to 5", *got.Spec.Replicas, last)
	}
	rt.Mention(t, f.server.Events(), "ScaleClamped the count went from 8 to 5")
	rt.Refused(t, rt.PutScale(ctx, f.Scale, 4, scaled.ResourceVersion), http.StatusConflict, "count has changed")
}

func TestAScaleOfADeletedConfigDoesNotFitItsSuccessor(t *testing.T) {
	f, ctx := withConfig(t), rt.As(t, rt.Author)
	old := rt.Get[*autoscaling.Scale](t, f.Scale)
	_, _, err := f.Store.Delete(ctx, rt.Name, rest.ValidateAllObjectFunc, &metav1.DeleteOptions{})
	rt.Must(t, err)
	rt.Refused(t, rt.PutScale(ctx, f.Scale, 2, ""), http.StatusNotFound, rt.Name)
	rt.Must(t, f.Create(ctx, f.manifest(t)))
	rt.Refused(t, rt.PutScale(ctx, f.Scale, 2, old.ResourceVersion), http.StatusConflict, "")
}

func TestScalersRacingWithTheControllerLoseNothing(t *testing.T) {
	f := withConfig(t)
	var controller sync.WaitGroup
	controller.Go(func() {
		for range 20 {
			if err := rt.Patch(rt.As(t, rt.Controller), f.Status, func(c *config) { c.Status.Replicas++ }); err != nil {
				t.Error(err)
			}
		}
	})
	rt.Increment(t, f.Scale, 12)
	controller.Wait()
	got := rt.Get[*config](t, f.Store)
	if *got.Spec.Replicas != 13 || got.Generation != 13 || got.Status.Replicas != 20 || len(got.Status.History) != 10 {
		t.Fatalf("got the count %d at generation %d, and the status %+v", *got.Spec.Replicas, got.Generation, got.Status)
	}
	for i, entry := range got.Status.History {
		if want := int32(13 - i); entry.To != want || entry.From != want-1 {
			t.Errorf("entry %d is %+v, want a step to %d", i, entry, want)
		}
	}
}

func TestAManifestWithZeroReplicasNamesTheHPAThatItStops(t *testing.T) {
	f := withConfig(t)
	rt.Must(t, f.server.HPAs.Add(&autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: rt.Namespace, Name: "by-cpu"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps.scalebridge.dev/v1", Kind: "DeploymentConfig", Name: rt.Name},
		},
	}))
	var warnings rt.Warnings
	rt.Must(t, rt.Patch(warnings.Of(rt.As(t, rt.Author)), f.Store, func(c *config) { c.Spec.Replicas = new(int32(0)) }))
	rt.Mention(t, warnings, `"by-cpu"`)
}

func TestOnlyARequestStartsARevision(t *testing.T) {
	f, ctx := withConfig(t), rt.As(t, rt.Author)
	instantiate := func() error {
		_, err := f.instantiate.Create(ctx, rt.Name, &apps.DeploymentRequest{Name: rt.Name, Force: true}, rest.ValidateAllObjectFunc, &metav1.CreateOptions{})
		return err
	}
	expect := func(want int64, after string) {
		t.Helper()
		if got := rt.Get[*config](t, f.Store).Status.LatestVersion; got != want {
			t.Fatalf("after %s the version is %d, want %d", after, got, want)
		}
	}
	rt.Must(t, rt.Patch(ctx, f.Store, func(c *config) { c.Status.LatestVersion, c.Status.Replicas = 1, 3 }))
	rt.Must(t, rt.Patch(ctx, f.Store, func(c *config) { c.Status.LatestVersion = 5 }))
	expect(0, "manifests with another cluster's status")
	rt.Must(t, rt.Patch(ctx, f.Store, func(c *config) { c.Status.LatestVersion++ }))
	expect(1, "a step of one")

	var requests sync.WaitGroup
	for range 4 {
		requests.Go(func() {
			if err := instantiate(); err != nil {
				t.Error(err)
			}
		})
	}
	requests.Wait()
	expect(5, "four requests at once")

	rt.Must(t, rt.Patch(ctx, f.Store, func(c *config) { c.Spec.Paused = true }))
	rt.Refused(t, instantiate(), http.StatusUnprocessableEntity, "paused")
	expect(5, "a request in a pause")
}
