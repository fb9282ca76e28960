package node

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const exampleValues = "artifacts/examples/gitops-values.yaml"

var (
	codeBlock = regexp.MustCompile("(?s)```(?:sh|console)\n(.*?)```")
	prompt    = regexp.MustCompile(`(?m)^\$ (.*)$`)
)

// paste runs the first block of a page that has a text, with the node's registry, and with further pairs of old and new words.
func (o operator) paste(page, text string, replacements ...string) {
	o.t.Helper()
	for _, block := range codeBlock.FindAllStringSubmatch(clustertest.ReadFile(o.t, clustertest.Path(o.t, "docs/"+page)), -1) {
		commands := block[1]
		if !strings.Contains(commands, text) {
			continue
		}
		if typed := prompt.FindStringSubmatch(commands); typed != nil {
			commands = typed[1]
		}
		commands = strings.NewReplacer(append(replacements, "registry.example.com", Registry)...).Replace(commands)
		shell := o.node.Command(o.t.Context(), "bash", "-ec", commands)
		shell.Dir = o.dir
		output, err := shell.CombinedOutput()
		o.t.Logf("%s\n%s", commands, output)
		clustertest.Must(o.t, err)
		return
	}
	o.t.Fatalf("docs/%s has no commands with %q", page, text)
}

func TestTheManualsInstallsRunTheImageFromARegistry(t *testing.T) {
	Run(t, func(n *Node) {
		system, operator := clustertest.In(t, n.Cluster, cluster.ServerNamespace), newOperator(t, n)
		expectInstall := func(withAPI bool) {
			t.Helper()
			if image := system.Kubectl("get", "pods", "-o=jsonpath={.items[0].spec.containers[0].image}"); !strings.HasPrefix(image, Registry+"/scalebridge:v") {
				t.Errorf("the pod's image is %s", image)
			}
			if withAPI {
				n.WaitForServer()
			} else if services := system.Kubectl("get", "apiservices", "-o=name"); strings.Contains(services, "/v1.scalebridge.dev") {
				t.Errorf("an install without the API has its APIService:\n%s", services)
			}
		}

		operator.paste("operations.md", "--set api.enabled=false")
		expectInstall(false)
		for _, step := range []string{"helm get values", "helm upgrade", "get deployment", "kubectl label", "helm uninstall", "delete namespace"} {
			operator.paste("upgrade-without-the-api.md", step)
		}

		values := filepath.Join(t.TempDir(), "values.yaml")
		example := clustertest.ReadFile(t, clustertest.Path(t, exampleValues))
		clustertest.Must(t, os.WriteFile(values, []byte(strings.ReplaceAll(example, "registry.example.com", Registry)), 0o600))
		operator.paste("install-by-gitops.md", "helm template", exampleValues, values)
		operator.paste("install-by-gitops.md", "create namespace")
		expectInstall(false)
		for _, step := range []string{"kubectl get", "diff --server-side --force-conflicts -f", "delete -f"} {
			operator.paste("install-by-gitops.md", step)
		}
		system.Kubectl("delete", "namespace", cluster.ServerNamespace, "--timeout=100s")

		n.AddVolume("local")
		for _, base := range []string{"without-api", "with-api"} {
			operator.paste("install-by-gitops.md", "kustomization.yaml", "without-api", base)
			expectInstall(base == "with-api")
			operator.paste("install-by-gitops.md", "diff --server-side --force-conflicts -k")
			operator.paste("install-by-gitops.md", "delete -k")
		}

		system.Kubectl("delete", "persistentvolumes", "--all")
		clustertest.Must(t, os.RemoveAll(Volume))
		n.AddVolume("local")
		operator.paste("operations.md", "--for=condition=Available apiservice/v1.scalebridge.dev")
		expectInstall(true)
	})
}
