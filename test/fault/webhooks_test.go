package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const (
	otherKindsGuard = "other-kinds.guard.scalebridge.dev"
	otherKindsKeep  = "other-kinds.keep-count.scalebridge.dev"
	revertWebhook   = "revert.scalebridge.dev"
)

func webhookConfiguration(t *testing.T, c *cluster.Cluster) *admissionregistrationv1.MutatingWebhookConfiguration {
	t.Helper()
	configuration, err := c.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(t.Context(), "scalebridge", metav1.GetOptions{})
	clustertest.Must(t, err)
	return configuration
}

// A gizmo is the object web of a kind that the chart does not name, with a count of 7.
type gizmo struct {
	*clustertest.Namespace
	t    *testing.T
	kind string
}

// newGizmo takes the labels to enable on its namespace. The kind is not installed yet.
func newGizmo(t *testing.T, c *cluster.Cluster, kind string, labels ...string) gizmo {
	t.Helper()
	g := gizmo{clustertest.NewNamespace(t, c), t, kind}
	for _, label := range labels {
		g.Label("scalebridge.dev/"+label, "enabled")
	}
	return g
}

func (g gizmo) plural() string { return strings.ToLower(g.kind) + "s" }

func (g gizmo) ref() string {
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: %s, name: web}", g.kind)
}

func (g gizmo) manifest(count int) string {
	return fmt.Sprintf("apiVersion: example.com/v1\nkind: %s\nmetadata: {name: web}\nspec: {size: %d, selector: app=web}", g.kind, count)
}

func (g gizmo) create() gizmo {
	g.t.Helper()
	g.Apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
  - {name: v1, served: true, storage: true,
     subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .spec.selector}},
     schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, g.kind, g.plural()))
	g.Apply(g.manifest(7))
	return g
}

func (g gizmo) autoscale(ref string) {
	g.t.Helper()
	g.Apply("apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\nspec: {maxReplicas: 9, scaleTargetRef: " + ref + "}")
}

// front gives the gizmo a ScaleTarget, and the server its rights.
func (g gizmo) front(externalChanges string) {
	g.t.Helper()
	g.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s, labels: {scalebridge.dev/aggregate-to-targets: "true"}}
rules: [{apiGroups: [example.com], resources: [%[1]s, %[1]s/scale], verbs: [get, list, watch, update, patch]}]`, g.plural()))
	expectRights(g.t, g.Cluster, true, "watch "+g.plural()+".example.com")
	g.Apply(scaleTarget("web", g.ref(), externalChanges))
}

func scaleTarget(name, ref, externalChanges string) string {
	return fmt.Sprintf("apiVersion: scalebridge.dev/v1\nkind: ScaleTarget\nmetadata: {name: %s}\nspec: {targetRef: %s, externalChanges: %s}", name, ref, externalChanges)
}

// isKept tries an apply of 2, as a dry run.
func (g gizmo) isKept() error {
	objects, err := cluster.Decode(g.manifest(2))
	clustertest.Must(g.t, err)
	resource, err := g.Client.Resource(objects[0].GroupVersionKind(), g.Name)
	clustertest.Must(g.t, err)
	stored, err := resource.Apply(g.t.Context(), "web", objects[0], metav1.ApplyOptions{FieldManager: cluster.FieldManager, Force: true, DryRun: []string{metav1.DryRunAll}})
	clustertest.Must(g.t, err)
	if size, _, _ := unstructured.NestedInt64(stored.Object, "spec", "size"); size != 7 {
		return fmt.Errorf("an apply would store %d", size)
	}
	return nil
}

func (g gizmo) isNamedBy(webhook, subresource string) bool {
	return slices.Contains(resourcesByWebhook(webhookConfiguration(g.t, g.Cluster))[webhook], "example.com/"+g.plural()+subresource)
}

func testAnHPAsKindIsAdded(t *testing.T, c *cluster.Cluster) {
	twin := newGizmo(t, c, "Twin").create()
	twin.autoscale(twin.ref())
	// The HPA comes before its kind, as it can from Git.
	g := newGizmo(t, c, "Gizmo", "guard", "keep-count")
	g.autoscale(g.ref())
	clustertest.Eventually(t, g.create().isKept)
	if !g.isNamedBy(otherKindsGuard, "/scale") || !g.isNamedBy(otherKindsKeep, "") {
		t.Errorf("the rules are %v", resourcesByWebhook(webhookConfiguration(t, c)))
	}
	if twin.isKept() == nil || twin.isNamedBy(otherKindsGuard, "/scale") || twin.isNamedBy(otherKindsKeep, "") {
		t.Error("a kind that is targeted only in a namespace without labels is sent to the webhooks")
	}
	twin.Label("scalebridge.dev/keep-count", "enabled")
	clustertest.Eventually(t, twin.isKept)
}

// It leaves the server with the rights of an install that has tls.existingSecret and no API.
func testAKindThatCannotBeAddedIsLogged(t *testing.T, c *cluster.Cluster) {
	clustertest.Must(t, c.Apply(t.Context(), cluster.ServerNamespace,
		render(t, "--show-only=templates/rbac.yaml", "--set=api.enabled=false,tls.existingSecret=mine,tls.injectorAnnotations.by=mine")))
	g := newGizmo(t, c, "Unnamed", "keep-count").create()
	g.autoscale(g.ref())
	clustertest.Eventually(t, func() error {
		if log := leaseHolder(t, c).LogTail(20); !strings.Contains(log, "value targets") || !strings.Contains(log, "unnameds.example.com") {
			return fmt.Errorf("the log ends with:\n%s", log)
		}
		return nil
	})
}

func testAScaleTargetsKindIsAdded(t *testing.T, c *cluster.Cluster) {
	twin, g := newGizmo(t, c, "Fronted").create(), newGizmo(t, c, "Fronted", "keep-count").create()
	for _, each := range []gizmo{twin, g} {
		each.front("Accept")
		each.autoscale("{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: web}")
	}
	clustertest.Eventually(t, g.isKept)
	if twin.isKept() == nil {
		t.Error("the count is kept without the label")
	}
}

// Each call would cost a timeout, if the server hung.
func testARequestMeetsOneWebhook(t *testing.T, c *cluster.Cluster) {
	autoscaler, err := c.User(cluster.HPAUser, "system:masters")
	clustertest.Must(t, err)
	for _, labels := range [][]string{nil, {"guard", "keep-count"}} {
		g := newGizmo(t, c, "Gizmo", labels...).create()
		g.front("Revert")
		g.autoscale(g.ref())
		for name, isKept := range map[string]func() error{
			"an apply": g.isKept,
			"an autoscaler's write": func() error {
				if stored := g.As(autoscaler).Kubectl("patch", "gizmos/web", "--subresource=scale", "--type=merge", "--dry-run=server",
					`--patch={"spec": {"replicas": 2}}`, "-o=jsonpath={.spec.replicas}"); stored != "7" {
					return fmt.Errorf("a write to /scale would store %s", stored)
				}
				return nil
			},
		} {
			clustertest.Eventually(t, func() error {
				before := webhookCalls(t, c)
				err := isKept()
				if calls := webhookCalls(t, c) - before; calls != 1 {
					return fmt.Errorf("with the labels %q, %s made %d calls", labels, name, calls)
				}
				return err
			})
		}
	}
}

// newGizmoForEachWebhook returns once the server has all three of its own.
func newGizmoForEachWebhook(t *testing.T, c *cluster.Cluster) (labelled, reverted gizmo) {
	labelled, reverted = newGizmo(t, c, "Gizmo", "guard", "keep-count").create(), newGizmo(t, c, "Gizmo").create()
	labelled.autoscale(labelled.ref())
	reverted.front("Revert")
	clustertest.Eventually(t, func() error { return errors.Join(labelled.isKept(), reverted.isKept()) })
	return labelled, reverted
}

func testAReplacementIsMendedInOneWrite(t *testing.T, c *cluster.Cluster, fromChart admissionregistrationv1.MutatingWebhookConfiguration) {
	labelled, reverted := newGizmoForEachWebhook(t, c)
	configurations := c.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations()
	var replaced *admissionregistrationv1.MutatingWebhookConfiguration
	clustertest.Eventually(t, func() (err error) {
		fromChart.ResourceVersion = webhookConfiguration(t, c).ResourceVersion
		replaced, err = configurations.Update(t.Context(), &fromChart, metav1.UpdateOptions{FieldManager: "argocd-controller"})
		return err
	})
	start := time.Now()
	changes, err := configurations.Watch(t.Context(), metav1.SingleObject(replaced.ObjectMeta))
	clustertest.Must(t, err)
	defer changes.Stop()
	var next *admissionregistrationv1.MutatingWebhookConfiguration
	select {
	case change := <-changes.ResultChan():
		next = change.Object.(*admissionregistrationv1.MutatingWebhookConfiguration)
	case <-time.After(clustertest.Patience):
		t.Fatal("the configuration stays as it was replaced")
	}
	written := time.Since(start)
	clustertest.Eventually(t, func() error { return errors.Join(labelled.isKept(), reverted.isKept()) })
	t.Logf("the next write came after %s, and counts were seen to be kept after %s", written, time.Since(start))

	lacksBundle := func(hook admissionregistrationv1.MutatingWebhook) bool { return len(hook.ClientConfig.CABundle) == 0 }
	if named := resourcesByWebhook(next); slices.ContainsFunc(next.Webhooks, lacksBundle) || named[otherKindsGuard] == nil || named[otherKindsKeep] == nil || named[revertWebhook] == nil {
		t.Errorf("the next write lacks a bundle, or a webhook: %v", named)
	}
}

// aksExclusions are what the admissions enforcer adds to each namespaceSelector.
var aksExclusions = []metav1.LabelSelectorRequirement{
	{Key: "control-plane", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}},
	{Key: "kubernetes.azure.com/managedby", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"aks"}},
}

func enforce(configuration *admissionregistrationv1.MutatingWebhookConfiguration) (changed bool) {
	for _, hook := range configuration.Webhooks {
		for _, exclusion := range aksExclusions {
			expressions := &hook.NamespaceSelector.MatchExpressions
			if !slices.ContainsFunc(*expressions, func(other metav1.LabelSelectorRequirement) bool { return equality.Semantic.DeepEqual(other, exclusion) }) {
				*expressions, changed = append(*expressions, exclusion), true
			}
		}
	}
	return changed
}

// The stand-in ignores the annotation that turns the real one off, which an older release lacks.
func testTheAdmissionsEnforcerIsNotFought(t *testing.T, c *cluster.Cluster) {
	if got := webhookConfiguration(t, c).Annotations["admissions.enforcer/disabled"]; got != "true" {
		t.Errorf("the annotation for AKS is %q", got)
	}
	labelled, reverted := newGizmoForEachWebhook(t, c)
	configurations := c.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations()
	enforcing, stop := context.WithCancel(t.Context())
	var enforcer sync.WaitGroup
	defer enforcer.Wait()
	defer stop()
	enforcer.Go(func() {
		wait.UntilWithContext(enforcing, func(ctx context.Context) {
			if configuration, err := configurations.Get(ctx, "scalebridge", metav1.GetOptions{}); err == nil && enforce(configuration) {
				_, _ = configurations.Update(ctx, configuration, metav1.UpdateOptions{FieldManager: "admissionsenforcer"}) // The next round tries again.
			}
		}, 50*time.Millisecond)
	})
	isEnforced := func() error {
		if enforce(webhookConfiguration(t, c)) {
			return errors.New("a webhook lacks what the enforcer adds")
		}
		return nil
	}
	clustertest.Eventually(t, isEnforced)
	before := webhookConfiguration(t, c).Generation
	if result := tryHelm(t, c, "upgrade", "scalebridge", clustertest.Path(t, "artifacts/chart"), "--reuse-values", `--set=targets.gizmos\.example\.com=Scale`); result.ExitCode != 0 {
		t.Error(result)
	}
	clustertest.Consistently(t, 3*time.Second, func() error {
		// The upgrade writes, and the server follows it and drops the needs of earlier tests.
		if writes := webhookConfiguration(t, c).Generation - before; writes > 6 {
			return fmt.Errorf("the configuration was rewritten %d times", writes)
		}
		return nil
	})
	stop()
	enforcer.Wait()

	// The server's next writes keep the additions too.
	_, another := newGizmoForEachWebhook(t, c)
	clustertest.Must(t, errors.Join(isEnforced(), labelled.isKept(), reverted.isKept(), another.isKept()))
	if labelled.isNamedBy(otherKindsKeep, "") {
		t.Error("the server still adds a kind that the chart has come to name")
	}
}

func testATenantCannotChurnTheConfiguration(t *testing.T, c *cluster.Cluster) {
	g := newGizmo(t, c, "Churned", "guard", "keep-count").create()
	g.front("Revert")
	g.autoscale(g.ref())
	clustertest.Eventually(t, g.isKept)
	before := webhookConfiguration(t, c).Generation
	const rounds = 15
	for i := range rounds {
		g.Kubectl("delete", "hpa/web", "scaletarget/web")
		g.autoscale(fmt.Sprintf("{apiVersion: v%d.example.com/v1, kind: MadeUp, name: web}", i))
		clustertest.Consistently(t, 200*time.Millisecond, func() error {
			if !g.isNamedBy(revertWebhook, "") {
				return errors.New("a kind was dropped as soon as its ScaleTarget went")
			}
			return nil
		})
		g.Apply(scaleTarget("web", g.ref(), "Revert"))
		g.autoscale(g.ref())
		clustertest.Eventually(t, g.isKept)
	}
	// The needs of earlier tests may expire meanwhile.
	if after := webhookConfiguration(t, c); after.Generation-before > rounds/2 || strings.Contains(after.String(), "MadeUp") {
		t.Errorf("%d rounds made %d writes, and the rules %v", rounds, after.Generation-before, resourcesByWebhook(after))
	}
}
