package e2e

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

var scaleTargetRights = clustertest.Rule("scalebridge.dev", "scaletargets,scaletargets/scale,scaletargets/status", "*")

func TestScaleTargetGivesATenantNoRouteToATargetTheyMayNotTouch(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("w", "{size: 2, password: hunter2}")
	tenant := f.as(f.User("tenant", scaleTargetRights))
	reader := f.as(f.User("reader", scaleTargetRights, clustertest.Rule(f.group, "widgets,widgets/scale", "get")))
	forged := fmt.Sprintf("status: {access: [{group: %s, resource: widgets, name: w, verbs: [get, patch]}]}", f.group)

	for _, author := range []*targetFixture{tenant, reader} {
		for _, manifest := range []string{
			f.widgetTarget("w", ""),
			f.widgetTarget("w", widgetMapping),
			f.widgetTarget("w", widgetMapping) + forged,
			f.widgetTarget("w", "mapping: {selector: self.spec.password}"),
			f.widgetTarget("w", "profile: yet-to-come"),
			targetManifest("w", f.group+"/v7", "Widget", "w", widgetMapping),
			targetManifest("w", f.group+"/v1", "NotInstalled", "w", widgetMapping),
			targetManifest("w", "example.com/v1", "Pipeline", "w", "component: a"),
		} {
			f.wantRefusal(author.TryApply(manifest), 403, author.Client.UserName, "must be allowed to get and")
		}
	}

	t.Log("Nor can they bend a ScaleTarget that someone else has made.")
	f.Apply(f.widgetTarget("w", "externalChanges: Revert, "+widgetMapping))
	before := f.waitForCount("w", 2)
	patch := func(patch string, subresources ...string) (*scalebridgev1.ScaleTarget, error) {
		return tenant.targets().Patch(t.Context(), "w", types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	}
	for _, change := range []string{`{"spec": {"mapping": {"selector": "self.spec.password"}}}`, `{"spec": {"component": "a"}}`, `{"spec": {"maxReplicas": 99}}`} {
		_, err := patch(change)
		f.wantRefusal(err, 403)
	}
	for _, subresources := range [][]string{nil, {"status"}} {
		after, err := patch(`{"metadata": {"labels": {"a": "b"}}, "spec": {}, "status": {"access": null, "lastWrittenReplicas": 9, "history": [{"user": "x"}]}}`, subresources...)
		clustertest.Must(t, err)
		if diff := cmp.Diff(before.Status, after.Status); diff != "" {
			t.Errorf("a tenant changed the status through %q:\n%s", subresources, diff)
		}
	}
	f.wantWidgetSize("w", 2)
}

func TestScaleTargetStopsWhenAProfileComesToNeedMoreThanWasChecked(t *testing.T) {
	t.Parallel()
	f := newPrivateTargetFixture(t)
	f.letServer("get, list, watch, patch, update")
	f.Apply(targetCRD(f.group, "Widget", "widgets", `{name: v1, served: true, storage: true,
    subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .spec.selector}},
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`))
	f.applyWidget("w", "{size: 2, selector: a=b, secret: 42}")
	applyProfile := func(mapping string) {
		f.Apply(fmt.Sprintf("apiVersion: scalebridge.dev/v1\nkind: ScaleProfile\nmetadata: {name: %s}\nspec: {group: %s, kind: Widget, mapping: %s}", f.Name, f.group, mapping))
	}
	applyProfile("{revisionLabels: [version]}")

	tenant := f.as(f.User("tenant", scaleTargetRights, clustertest.Rule(f.group, "widgets/scale", "get,update")))
	tenant.Apply(f.widgetTarget("w", ""))
	tenant.scale("w", 3, 3)
	want := []scalebridgev1.AccessGrant{{Group: f.group, Resource: "widgets", Subresource: "scale", Name: "w", Verbs: []string{"get", "update"}}}
	if status := f.waitForCount("w", 3).Status; !cmp.Equal(want, status.Access) || !cmp.Equal([]string{"version"}, status.RevisionLabels) {
		t.Errorf("the status is %+v", status)
	}
	f.wantRefusal(tenant.TryApply(f.widgetTarget("w", "mapping: {statusReplicas: self.spec.secret}")), 403, "get and patch")

	applyProfile("{replicasPath: .spec.secret}")
	tenant.waitForProblem("w", "AccessNotChecked", "get and patch")
	tenant.Kubectl("annotate", "scaletarget/w", "touched=by-tenant")
	tenant.waitForProblem("w", "AccessNotChecked", "get and patch")

	t.Log("The garbage collector may patch anything, and a tenant can make it update the ScaleTarget.")
	live := f.Kubectl("get", "role/tenant", "-o=jsonpath={.metadata.uid}")
	tenant.Kubectl("patch", "scaletarget/w", "--type=merge", fmt.Sprintf(`--patch={"metadata": {"ownerReferences": [
		{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "name": "tenant", "uid": %q},
		{"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"}]}}`, live))
	clustertest.Eventually(t, func() error {
		target, err := f.targets().Get(t.Context(), "w", metav1.GetOptions{})
		if err == nil && len(target.OwnerReferences) != 1 {
			return fmt.Errorf("the owners are still %v", target.OwnerReferences)
		}
		return err
	})
	tenant.waitForProblem("w", "AccessNotChecked", "get and patch")

	f.Kubectl("annotate", "--overwrite", "scaletarget/w", "touched=by-admin")
	tenant.waitForCount("w", 42)
}

func TestScaleTargetForAKindThatIsNotInstalledTakesItsWholeGroup(t *testing.T) {
	t.Parallel()
	f := newPrivateTargetFixture(t)
	guesser := f.User("guesser", scaleTargetRights, clustertest.Rule(f.group, "widgets", "get,patch"))
	f.wantRefusal(guesser.TryApply(f.widgetTarget("w", widgetMapping)), 403, "*."+f.group)
	f.User("owner", scaleTargetRights, clustertest.Rule(f.group, "*", "get,patch")).Apply(f.widgetTarget("w", widgetMapping))
}

func TestScaleTargetIsPartOfViewAndEdit(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.runPods("web", "app: web", 1)
	viewer, editor := f.as(f.UserWithRole("viewer", "view")), f.as(f.UserWithRole("editor", "edit"))
	editor.Apply(targetManifest("web", "apps/v1", "Deployment", "web", ""))
	editor.scale("web", 2, 2)
	viewer.waitForCount("web", 2)
	_, err := viewer.putScale("web", 3)
	f.wantRefusal(err, 403)
	f.wantRefusal(editor.TryApply(f.example("scaleprofile.yaml")), 403)
}
