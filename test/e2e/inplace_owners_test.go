package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// countOwners returns the field managers of a field of web.
func (a *guardApp) countOwners(path ...string) (managers []string) {
	a.t.Helper()
	object, err := a.Get(a.front.GroupVersion().String(), a.front.kind, "web")
	clustertest.Must(a.t, err)
	var keys []string
	for _, name := range path {
		keys = append(keys, "f:"+name)
	}
	for _, entry := range object.GetManagedFields() {
		var fields map[string]any
		clustertest.Must(a.t, json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields))
		if _, owns, _ := unstructured.NestedFieldNoCopy(fields, keys...); owns {
			managers = append(managers, entry.Manager)
		}
	}
	slices.Sort(managers)
	return managers
}

func (a *guardApp) expectCountOwners(want ...string) {
	a.t.Helper()
	if got := a.countOwners("spec", "replicas"); !slices.Equal(got, want) {
		a.t.Errorf("the count's owners are %q, want %q", got, want)
	}
}

// Argo CD's managedFieldsManagers, and taking replicas out of Git, both work only while the HPA owns the count.
func TestTheLabelLeavesTheCountToTheHPA(t *testing.T) {
	t.Parallel()
	for name, label := range map[string]string{"twin": "", "labelled": "enabled"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, flux := newGuardApp(t, newNamespace(t), guardDeployment), forcers["server-side"]
			if label != "" {
				a.Label("scalebridge.dev/keep-count", label)
			}
			a.deliver(flux, keptDeployment("replicas: 2,", "web:1"))
			a.holdAt(6)
			counts := a.watchCounts(guardDeployment.GroupVersionResource, countAt("spec", "replicas"))
			a.expectCountOwners("kube-controller-manager")
			if result := deliverers["server-side"](a, keptDeployment("replicas: 2,", "web:1")); !strings.Contains(result.Stderr, `conflict with "kube-controller-manager"`) {
				t.Errorf("an unforced apply: %s", result)
			}
			if label != "" {
				// The first leaves its record.
				a.deliver(flux, keptDeployment("replicas: 2,", "web:1"))
				a.expectCountOwners("kube-controller-manager")
				a.Kubectl("rollout", "status", "deployment/web")
				before := a.object().Metadata.ResourceVersion
				a.deliver(flux, keptDeployment("replicas: 2,", "web:1"))
				if after := a.object().Metadata.ResourceVersion; after != before {
					t.Errorf("a repeated apply of nothing but the kept count took the version from %s to %s", before, after)
				}
				a.Kubectl("label", "namespace", a.Name, "scalebridge.dev/keep-count-")
				a.awaitUnkept()
			}
			a.deliver(flux, keptDeployment("", "web:2"))
			if got := counts(); !slices.Equal(got, []string{"6"}) {
				t.Errorf("a watch saw the counts %q", got)
			}
		})
	}
}

func (a *guardApp) awaitUnkept() {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		dryRun := kubectlApply("--server-side", "--force-conflicts", "--dry-run=server", "-o=jsonpath={.spec.replicas}")
		if result := dryRun(a, keptDeployment("replicas: 2,", "web:1")); result.Stdout != "2" {
			return fmt.Errorf("the count is still kept: %s", result)
		}
		return nil
	})
}

// Version 0.2.0 left the count to the applier alone, as an apply of the HPA's count does here once the HPA's entry is gone.
func TestTheChangelogsCommandGivesACountBackToTheHPA(t *testing.T) {
	t.Parallel()
	changelog := clustertest.ReadFile(t, clustertest.Path(t, "CHANGELOG.md"))
	mend := regexp.MustCompile("(?s)```sh\n( *kubectl get hpa -n shop[^`]*managedFields[^`]*)```").FindStringSubmatch(changelog)
	if mend == nil {
		t.Fatal("CHANGELOG.md has no such command")
	}
	for name, want := range map[string][]string{"unmended": {"6", "1"}, "mended": {"6"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, flux := newGuardApp(t, newNamespace(t), guardDeployment), forcers["server-side"]
			a.deliver(flux, keptDeployment("replicas: 6,", "web:1"))
			a.holdAt(6)
			a.expectCountOwners("kustomize-controller")
			counts := a.watchCounts(guardDeployment.GroupVersionResource, countAt("spec", "replicas"))
			// Running it twice does no harm.
			for range 2 {
				if name == "mended" {
					script := fmt.Sprintf("set -e; PATH=%q:$PATH\n%s", filepath.Dir(a.Client.Kubectl(t.Context()).Path), strings.ReplaceAll(mend[1], "-n shop", "-n "+a.Name))
					if result := a.Run("", "sh", "-c", script); result.ExitCode != 0 {
						t.Fatal(result)
					}
					a.expectCountOwners("kube-controller-manager", "kustomize-controller")
				}
			}
			a.deliver(flux, keptDeployment("", "web:2"))
			if got := counts(); !slices.Equal(got[:min(len(got), 2)], want) {
				t.Errorf("a watch saw the counts %q, want %q", got, want)
			}
		})
	}
}
