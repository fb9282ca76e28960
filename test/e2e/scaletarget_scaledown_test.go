package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// dataStore is an object named db of a kind with a built-in profile. Each of its components has 4 replicas.
type dataStore struct {
	apiVersion, kind, plural, spec string
	// labels are those of a component's pods.
	labels string
}

var (
	openSearchStore = dataStore{
		"opensearch.org/v1", "OpenSearchCluster", "opensearchclusters",
		"{nodePools: [{component: nodes, replicas: 4, roles: [data]}, {component: front, replicas: 4, roles: [ingest]}]}",
		"opensearch.org/opensearch-cluster: db, opensearch.org/opensearch-nodepool: $(component)",
	}
	victoriaStore = dataStore{
		"operator.victoriametrics.com/v1beta1", "VMCluster", "vmclusters",
		"{vmstorage: {replicaCount: 4}, vmselect: {replicaCount: 4}}",
		"app.kubernetes.io/name: $(component), app.kubernetes.io/instance: db, app.kubernetes.io/component: monitoring, managed-by: vm-operator",
	}
	dragonflyStore = dataStore{
		"dragonflydb.io/v1alpha1", "Dragonfly", "dragonflies", "{replicas: 4}",
		"app: db, app.kubernetes.io/part-of: dragonfly, app.kubernetes.io/name: dragonfly",
	}
)

func (s dataStore) manifest() string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: db}\nspec: %s", s.apiVersion, s.kind, s.spec)
}

func (s dataStore) target(name, component, more string) string {
	return targetManifest(name, s.apiVersion, s.kind, "db", fmt.Sprintf("component: %q, %s", component, more))
}

var dataStoreKinds struct {
	sync.Mutex
	installed bool
}

// newDataStoreFixture has stand-ins for the stores' CRDs. The chart grants the server their kinds.
func newDataStoreFixture(t *testing.T) *targetFixture {
	t.Helper()
	t.Parallel()
	f := &targetFixture{Namespace: newNamespace(t), t: t}
	dataStoreKinds.Lock()
	defer dataStoreKinds.Unlock()
	if !dataStoreKinds.installed {
		for _, s := range []dataStore{openSearchStore, victoriaStore, dragonflyStore} {
			group, version, _ := strings.Cut(s.apiVersion, "/")
			f.Apply(targetCRD(group, s.kind, s.plural, strings.Replace(pluginOpenVersion, "v1alpha1", version, 1)))
		}
		dataStoreKinds.installed = true
	}
	return f
}

// autoscaleStore runs a component's pods under an HPA on the ScaleTarget db, with the load for so many.
func (f *targetFixture) autoscaleStore(s dataStore, component string, replicas int64) {
	f.t.Helper()
	f.runPods("db", strings.ReplaceAll(s.labels, "$(component)", component), 4)
	f.SetLoad(metrics.Load{MilliCPU: replicas * 100})
	f.waitForCount("db", 4)
	f.autoscale("scalebridge.dev/v1", "ScaleTarget", "db")
}

// waitForHPAToGet waits until the HPA has asked the ScaleTarget db for 2 in place of 4, and checks what it got.
func (f *targetFixture) waitForHPAToGet(want int32) {
	f.t.Helper()
	clustertest.Eventually(f.t, func() error {
		events, err := f.Client.Kube.CoreV1().Events(f.Name).List(f.t.Context(), metav1.ListOptions{FieldSelector: "reason=ScaleClamped"})
		if err != nil {
			return err
		}
		scale, err := f.getScale("db")
		if err != nil {
			return err
		}
		held := slices.ContainsFunc(events.Items, func(e corev1.Event) bool {
			return strings.Contains(e.Message, "asked for 2, kept 4: spec.scaleDown is Deny")
		})
		if !held && scale.Spec.Replicas == 4 {
			return errors.New("the HPA has not asked for 2")
		}
		if scale.Spec.Replicas != want {
			f.t.Fatalf("the HPA asked for 2 and got %d, want %d", scale.Spec.Replicas, want)
		}
		return nil
	})
	f.waitForCount("db", want)
}

func (f *targetFixture) wantScaleDown(name string, want scalebridgev1.ScaleDownPolicy) {
	f.t.Helper()
	target, err := f.targets().Get(f.t.Context(), name, metav1.GetOptions{})
	clustertest.Must(f.t, err)
	if target.Spec.ScaleDown != want {
		f.t.Errorf("%s has the scaleDown %q, want %q", name, target.Spec.ScaleDown, want)
	}
}

func TestAnHPADoesNotTakeDataAway(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		store           dataStore
		component, more string
		want            int32
	}{
		"an OpenSearch data pool":   {openSearchStore, "nodes", "", 4},
		"an OpenSearch ingest pool": {openSearchStore, "front", "", 2},
		"a data pool with Allow":    {openSearchStore, "nodes", "scaleDown: Allow", 2},
		"vmstorage":                 {victoriaStore, "vmstorage", "", 4},
		"vmselect":                  {victoriaStore, "vmselect", "", 2},
		"Dragonfly":                 {dragonflyStore, "", "", 4},
	} {
		t.Run(name, func(t *testing.T) {
			f := newDataStoreFixture(t)
			f.Apply(test.store.manifest())
			f.Apply(test.store.target("db", test.component, test.more))
			f.autoscaleStore(test.store, test.component, 2)
			f.waitForHPAToGet(test.want)
			if test.want == 4 {
				f.asHPA().scale("db", 0, 4)
				_, err := f.putScale("db", 0)
				f.wantRefusal(err, 422, "scaleDown is Deny")
				f.SetLoad(metrics.Load{MilliCPU: 600})
				f.waitForCount("db", 6)
			}
		})
	}
}

func TestAPoolIsJudgedByTheRolesThatItHasAtTheWrite(t *testing.T) {
	f := newDataStoreFixture(t)
	for _, pool := range []string{"nodes", "front"} {
		f.Apply(openSearchStore.target("early-"+pool, pool, ""))
	}
	f.Apply(openSearchStore.manifest())
	f.Apply(openSearchStore.target("front", "front", ""))
	f.waitForCount("early-nodes", 4)
	f.asHPA().scale("early-nodes", 3, 4)
	f.scale("early-front", 3, 3)

	f.Apply(strings.NewReplacer("[ingest]", "[ingest, data]").Replace(openSearchStore.manifest()))
	for _, name := range []string{"early-front", "front"} {
		f.waitForCount(name, 4)
		f.asHPA().scale(name, 2, 4)
	}

	for _, args := range [][]string{{"create"}, {"apply", "--server-side"}} {
		result := f.TryKubectl(openSearchStore.target("dry", "nodes", ""), append(args, "-f", "-", "--dry-run=server", "-o", "jsonpath={.spec.scaleDown}")...)
		if result.Stdout != "Deny" {
			t.Errorf("want Deny from a dry run: %s", result)
		}
	}
}

func TestOnlyAnAllowThatWasAskedForReachesAStore(t *testing.T) {
	const allow, deny = scalebridgev1.ScaleDownAllow, scalebridgev1.ScaleDownDeny
	f := newDataStoreFixture(t)
	f.Apply(victoriaStore.manifest())
	for name, verb := range map[string][]string{"client": {"apply"}, "server": {"apply", "--server-side"}, "replace": {"replace"}} {
		write := func(component, more string, want scalebridgev1.ScaleDownPolicy) {
			t.Helper()
			if result := f.TryKubectl(victoriaStore.target(name, component, more), append(verb, "-f", "-")...); result.ExitCode != 0 {
				t.Fatal(result)
			}
			f.wantScaleDown(name, want)
		}
		if name == "replace" {
			f.Apply(victoriaStore.target(name, "vmselect", ""))
		}
		write("vmselect", "", allow)
		write("vmstorage", "", deny)
		write("vmstorage", "maxReplicas: 9", deny)
		write("vmstorage", "scaleDown: Allow", allow)
		write("vmstorage", "scaleDown: Allow, mapping: {defaultReplicas: '2'}", allow)
		write("vmstorage", "", deny)
	}

	// Here the manifest comes to state the very value that was stored as a default.
	for name, flag := range map[string]string{"stated-client": "--server-side=false", "stated-server": "--server-side"} {
		for _, manifest := range []string{victoriaStore.target(name, "vmselect", ""), victoriaStore.target(name, "vmstorage", "scaleDown: Allow")} {
			if result := f.TryKubectl(manifest, "apply", flag, "-f", "-"); result.ExitCode != 0 {
				t.Fatal(result)
			}
			f.wantScaleDown(name, allow)
		}
	}

	// The profile comes after the ScaleTarget: none fits a path of its own with no component.
	f.Apply(victoriaStore.target("late", "", "mapping: {replicasPath: .spec.vmselect.replicaCount}"))
	f.wantScaleDown("late", allow)
	result := f.TryKubectl("", "patch", "scaletarget/late", "--type=merge", "-p", `{"spec": {"profile": "vmcluster-component", "component": "vmstorage", "mapping": null}}`)
	pluginWantText(t, result.Stderr, "Allow was only a default")
	f.wantScaleDown("late", deny)
	f.Kubectl("patch", "scaletarget/late", "--type=merge", "-p", `{"spec": {"scaleDown": "Allow"}}`)
	f.Kubectl("patch", "scaletarget/late", "--type=merge", "-p", `{"spec": {"mapping": {"defaultReplicas": "2"}}}`)
	f.scale("late", 3, 3)
}

func TestExplainNamesTheScaleTargetsThatAllowALossOfData(t *testing.T) {
	f := newDataStoreFixture(t)
	u := pluginUser{f.Namespace, t}
	f.Apply(victoriaStore.manifest())
	f.Apply(openSearchStore.manifest())
	f.Apply(victoriaStore.target("db", "vmstorage", "scaleDown: Allow"))
	f.Apply(victoriaStore.target("select", "vmselect", "scaleDown: Allow"))
	f.Apply(openSearchStore.target("nodes", "nodes", "scaleDown: Allow"))
	f.Apply(openSearchStore.target("front", "front", "scaleDown: Allow"))
	f.autoscaleStore(victoriaStore, "vmstorage", 4)

	// No HPA leads to the other three.
	finding := u.finds("db", "UnsafeScaleDown", "vmcluster-component", "vmstorage in VMCluster db")
	all := u.run("explain").Stdout
	if !strings.Contains(all, "scaletarget/nodes in") || strings.Count(all, "UnsafeScaleDown") != 2 {
		t.Errorf("want db and nodes to be named, and no other:\n%s", all)
	}
	pluginWantText(t, u.run("explain", "scaletarget/nodes").Stdout, "UnsafeScaleDown")

	u.mends("db", finding)
	f.SetLoad(metrics.Load{MilliCPU: 200})
	f.waitForHPAToGet(4)

	pluginWantText(t, finding.Remedy, "spec.mapping.scaleDown: Allow")
	f.Apply(openSearchStore.target("nodes", "nodes", "scaleDown: Allow, mapping: {scaleDown: Allow}"))
	if all := u.run("explain").Stdout; !strings.Contains(all, "hpa/db") || strings.Contains(all, "UnsafeScaleDown") {
		t.Errorf("want none to be named:\n%s", all)
	}
	f.scale("nodes", 3, 3)
}
