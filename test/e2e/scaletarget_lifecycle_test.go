package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestScaleTargetOutlivesEveryChangeOfItsKind(t *testing.T) {
	t.Parallel()
	f := newPrivateTargetFixture(t)
	f.letServer("get, list, watch, patch")
	f.Apply(f.widgetTarget("w", widgetMapping))
	f.waitForProblem("w", "KindNotInstalled", "Widget."+f.group)

	f.Apply(widgetCRD(f.group))
	f.waitForProblem("w", "TargetNotFound", "does not exist")
	f.applyWidget("w", "{size: 2}")
	f.waitForCount("w", 2)

	t.Log("The CRD drops the version in targetRef.")
	// In a single step, the host's discovery would for a moment show neither version.
	for _, servesV1 := range []bool{true, false} {
		moved := targetCRD(f.group, "Widget", "widgets", widgetVersion("v2", true, true), widgetVersion("v1", servesV1, false))
		if result := f.TryKubectl(moved, "apply", "--server-side", "--force-conflicts", "-f", "-"); result.ExitCode != 0 {
			t.Fatal(result)
		}
		clustertest.Eventually(t, func() error {
			_, err := f.Client.Kube.Discovery().ServerResourcesForGroupVersion(f.group + "/v2")
			return err
		})
	}
	clustertest.Eventually(t, func() error {
		_, discoveryErr := f.Client.Kube.Discovery().ServerResourcesForGroupVersion(f.group + "/v1")
		if _, err := f.widgets().Get(t.Context(), "w", metav1.GetOptions{}); err == nil || discoveryErr == nil {
			return fmt.Errorf("%s/v1 is still served", f.group)
		}
		return nil
	})
	f.scale("w", 3, 3)
	_, err := f.Client.Dynamic.Resource(schema.GroupVersionResource{Group: f.group, Version: "v2", Resource: "widgets"}).Namespace(f.Name).
		Patch(t.Context(), "w", types.MergePatchType, []byte(`{"spec": {"size": 4}}`), metav1.PatchOptions{})
	clustertest.Must(t, err)
	f.waitForCount("w", 4)

	t.Log("The kind is uninstalled.")
	f.Kubectl("delete", "crd", "widgets."+f.group)
	f.waitForProblem("w", "KindNotInstalled")
	list, err := f.targets().List(t.Context(), metav1.ListOptions{})
	clustertest.Must(t, err)
	if status := list.Items[0].Status; status.Replicas != nil || *status.DesiredReplicas != 4 {
		t.Errorf("the status is %+v, want the last count and no replicas", status)
	}
	watch, err := f.targets().Watch(t.Context(), metav1.ListOptions{})
	clustertest.Must(t, err)
	defer watch.Stop()
	if event := <-watch.ResultChan(); event.Type != "ADDED" {
		t.Errorf("the watch began with %+v", event)
	}
}

func TestScaleTargetNamesTheRuleThatTheServerLacks(t *testing.T) {
	t.Parallel()
	f := newPrivateTargetFixture(t)
	f.Apply(widgetCRD(f.group))
	f.applyWidget("w", "{size: 2}")
	f.Apply(f.widgetTarget("w", widgetMapping))
	rule := fmt.Sprintf(`{apiGroups: [%q], resources: ["widgets"], verbs: [get, list, watch, patch]}`, f.group)
	f.waitForProblem("w", "MissingPermission", "may not read", "scalebridge.dev/aggregate-to-targets=true", rule)

	f.letServer("get")
	f.waitForReady("w", "MissingPermission", "may not write", rule)
	_, err := f.putScale("w", 3)
	f.wantRefusal(err, 503, "may not write", rule)

	t.Log("With no watch, every read is live.")
	f.letServer("get, patch")
	f.waitForReady("w", "Available", "may not watch", rule)
	f.patchWidget("w", "someone", `{"spec": {"size": 5}}`)
	if scale, err := f.getScale("w"); err != nil || scale.Spec.Replicas != 5 {
		t.Errorf("got %v, %v; want the count 5 at once", scale, err)
	}
	f.waitForHistory("w", "External someone 2>5")
}

func TestScaleTargetCostsTheHostNoReadAndOneWrite(t *testing.T) {
	t.Parallel()
	f := newPrivateTargetFixture(t)
	f.letServer("get, list, watch, patch")
	audit := shared.Audit()
	requests := func() (verbs []string) {
		all, err := audit.Requests(cluster.ServerUser)
		clustertest.Must(t, err)
		for _, request := range all {
			if request.Group == f.group || (request.Resource == "pods" && request.Namespace == f.Name) {
				verbs = append(verbs, request.Verb)
			}
		}
		return verbs
	}
	server, err := shared.Server.Direct(t.Context())
	clustertest.Must(t, err)
	waitForWatches := func(want int) {
		clustertest.Eventually(t, func() error {
			line := fmt.Sprintf("scalebridge_target_watches{kind=\"Widget.%s\"} %d\n", f.group, want)
			all, err := server.Kube.Discovery().RESTClient().Get().AbsPath("metrics").DoRaw(t.Context())
			if err == nil && !strings.Contains(string(all), line) {
				return fmt.Errorf("the metrics lack %s", line)
			}
			return err
		})
	}

	f.Apply(widgetCRD(f.group))
	f.applyWidget("w", "{size: 2}")
	f.runPods("w", "widget: w", 1)
	if got := requests(); len(got) > 0 {
		t.Fatalf("with no ScaleTarget, the server asked for Widgets: %v", got)
	}
	f.Apply(f.widgetTarget("w", widgetMapping))
	f.waitForCount("w", 2)

	// Each attempt starts afresh, since the first reads may precede the watch.
	count := int32(2)
	clustertest.Eventually(t, func() error {
		audit = shared.Audit()
		for range 5 {
			count++
			f.scale("w", count, count)
			for range 10 {
				if scale, err := f.getScale("w"); err != nil || scale.Spec.Replicas != count || scale.Status.Replicas != 1 {
					t.Fatalf("got %v, %v after a write of %d", scale, err, count)
				}
			}
		}
		if got := requests(); !slices.Equal(got, slices.Repeat([]string{"patch"}, 5)) {
			return fmt.Errorf("5 writes and 50 reads cost the host %v", got)
		}
		return nil
	})

	waitForWatches(1)
	f.Kubectl("delete", "scaletarget/w")
	waitForWatches(0)
}

func TestScaleTargetKeepsTheProfileThatItWasGiven(t *testing.T) {
	t.Parallel()
	f := newPrivateTargetFixture(t)
	profile := func(name string) string {
		return fmt.Sprintf("apiVersion: scalebridge.dev/v1\nkind: ScaleProfile\nmetadata: {name: %s-%s}\nspec: {group: %s, kind: Widget, %s}", f.Name, name, f.group, widgetMapping)
	}
	profileOf := func(name string) string {
		return strings.TrimPrefix(f.Kubectl("get", "scaletarget", name, "-o=jsonpath={.spec.profile}"), f.Name+"-")
	}
	f.Apply(f.widgetTarget("early", ""))
	f.Apply(f.widgetTarget("waiting", "profile: "+f.Name+"-first"))
	f.waitForProblem("waiting", "ProfileNotFound", f.Name+"-first")
	f.Apply(profile("first"))
	f.waitForReady("waiting", "KindNotInstalled")
	f.Apply(f.widgetTarget("chosen", ""))
	f.Apply(profile("second"))
	ns, warnings := f.WithWarnings()
	ns.Apply(f.widgetTarget("late", ""))

	f.Apply(f.widgetTarget("early", "minReplicas: 1"))
	if result := f.TryKubectl(f.widgetTarget("chosen", "minReplicas: 1"), "replace", "-f", "-"); result.ExitCode != 0 {
		t.Fatal(result)
	}
	if got := []string{profileOf("early"), profileOf("chosen"), profileOf("late")}; !slices.Equal(got, []string{"", "first", ""}) {
		t.Errorf("the profiles are %q", got)
	}
	if got := warnings.All(); len(got) != 1 || !targetMentions(got[0], []string{"-first", "-second"}) {
		t.Errorf("got the warnings %q, want one that lists both profiles", got)
	}
}

func TestScaleTargetPutsBackACountThatAnApplyHasReset(t *testing.T) {
	t.Parallel()
	for manager, flags := range map[string][]string{"kubectl-client-side-apply": nil, "kubectl": {"--server-side", "--force-conflicts"}} {
		t.Run(manager, func(t *testing.T) {
			t.Parallel()
			f := newTargetFixture(t)
			apply := append([]string{"apply", "-f", clustertest.Path(t, "artifacts/examples/scaletarget-pipeline.yaml")}, flags...)
			f.Kubectl(apply...)
			f.waitForCount("video-encode", 1)
			f.Kubectl("scale", "scaletarget/video-encode", "--replicas=4")
			f.pastTheWebhook().Kubectl(apply...)
			f.waitForHistory("video-encode", "Reverted scalebridge 1>4", "External "+manager+" 4>1", "Requested admin 1>4")
			f.waitForCount("video-encode", 4)
		})
	}
}

func TestScaleTargetRecordsEachExternalChangeOnceAndNoOwnWriteAsOne(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("w", "{size: 1, other: 9}")
	f.Apply(f.widgetTarget("w", widgetMapping))
	f.waitForCount("w", 1)

	f.scale("w", 2, 2)
	f.patchWidget("w", "helm", `{"spec": {"size": 0}}`)
	// The controller has no time to see that change.
	f.scale("w", 3, 3)
	f.patchWidget("w", "flux", `{"spec": {"size": 6}}`)
	history := []string{"External flux 3>6", "Requested admin 0>3", "External helm 2>0", "Requested admin 1>2"}
	f.waitForHistory("w", history...)
	f.wantWidgetSize("w", 6)

	t.Log("Another field is another count: it has not changed, and is not reverted.")
	f.Apply(f.widgetTarget("w", "externalChanges: Revert, "+strings.Replace(widgetMapping, "size", "other", 1)))
	if target := f.waitForCount("w", 9); target.Status.LastWrittenReplicas != nil {
		t.Errorf("the status is %+v", target.Status)
	}
	f.waitForHistory("w", history...)
}

func TestScaleTargetDoesNotFightAnotherOverOneCount(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("w", "{size: 1}")
	for _, name := range []string{"a", "b"} {
		f.Apply(targetManifest(name, f.group+"/v1", "Widget", "w", "externalChanges: Revert, "+widgetMapping))
		f.waitForCount(name, 1)
	}
	f.scale("a", 2, 2)
	f.scale("b", 3, 3)
	if target := f.waitForCount("a", 3); *target.Status.LastWrittenReplicas != 3 {
		t.Errorf("the status is %+v, so the count is about to be put back", target.Status)
	}
	f.waitForHistory("a", "External scalebridge 2>3", "Requested admin 1>2")
	f.wantWidgetSize("w", 3)
}

// To Kubernetes the list is one field, so a write to one entry takes it from whoever reset the other.
func TestScaleTargetPutsBackACountAlthoughASiblingWasWrittenSince(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	const pipeline = "apiVersion: example.com/v1\nkind: Pipeline\nmetadata: {name: p}\nspec: {stages: [{name: a, workers: 0}, {name: b, workers: 0}]}"
	f.Apply(pipeline)
	for _, stage := range []string{"a", "b"} {
		f.Apply(targetManifest(stage, "example.com/v1", "Pipeline", "p", "externalChanges: Revert, component: "+stage))
	}
	f.scale("a", 4, 4)
	f.pastTheWebhook().Apply(pipeline)
	f.scale("b", 2, 2)
	clustertest.Eventually(t, func() error {
		if got := f.Kubectl("get", "pipelines.example.com/p", "-o=jsonpath={.spec.stages[*].workers}"); got != "4 2" {
			return fmt.Errorf("the stages have %s workers, want 4 2", got)
		}
		return nil
	})
}
