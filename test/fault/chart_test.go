package fault

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const externalEtcd = "--set=etcd.servers={https://etcd.invalid:2379},etcd.tlsSecret=etcd"

func TestTheChartRefusesHarmfulValues(t *testing.T) {
	clustertest.SkipIfShort(t)
	helm := clustertest.Tool(t, "helm")
	for values, want := range map[string]string{
		"replicas=2": "the embedded etcd serves one replica",
		"replica=2":  "replica",
		"api.enabled=false,webhook.enabled=false": "turn one of the two on",
		"api.enable=false":                        "enable",
		"etcd.servers={https://etcd:2379}":        "etcd.tlsSecret",
		"etcd.servers={http://etcd:2379}":         "servers",
		"tls.existingSecret=mine":                 "caBundle",
		"hostNetwork=true":                        "kubelet",
		"rolloutGuard=On":                         "rolloutGuard",
		`targets.widgets\.example\.com=Edit`:      "widgets.example.com",
		`policyParameters.secrets=Read`:           "every Secret",
		`policyParameters.*=Read`:                 "every Secret",
		`policyParameters.*\.*=Read`:              "*.*",
		`policyParameters.secrets\.*=Read`:        "secrets.*",
		`policyParameters.secrets\.=Read`:         "secrets.",
		`targets.*=Patch`:                         "*",

		"servedCluster.externalName=a.example":                            "kubeconfigSecret too",
		"servedCluster.kubeconfigSecret=a b":                              "kubeconfigSecret",
		"servedCluster.kubeconfigSecret=a,monitoring.serviceMonitor=true": "a token of that cluster",
	} {
		output, err := exec.CommandContext(t.Context(), helm, "template", clustertest.Path(t, "artifacts/chart"), "--set", values).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("--set %s: %v, want an error with %q:\n%.300s", values, err, want, output)
		}
	}
}

func TestTheChartsVariantsAreValidAndRunRestricted(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true, NoControllerManager: true})
	ns := clustertest.In(t, c, cluster.ServerNamespace)
	ns.Apply("apiVersion: v1\nkind: Namespace\nmetadata: {name: " + ns.Name + ", labels: {pod-security.kubernetes.io/warn: restricted}}")
	for _, variant := range [][]string{
		nil,
		{"--set=api.enabled=false,networkPolicy.enabled=true"},
		{"--set=deploymentConfigs.enabled=false,networkPolicy.enabled=true,networkPolicy.from[0].ipBlock.cidr=10.0.0.0/8,networkPolicy.egress[0].ports[0].port=443"},
		{externalEtcd, "--set=replicas=3,serveOpenShiftGroup=false,webhook.enabled=false,podSecurityContext.runAsUser=null"},
		{"--set=persistence.existingClaim=mine,image.pullSecrets={mine},nodeSelector.pool=system,tolerations[0].operator=Exists,autoscalerUsers={a,b},extraArgs={--v=2}"},
	} {
		manifest := render(t, variant...)
		if strings.Contains(manifest, "insecureSkip") {
			t.Errorf("%v skips the verification of TLS", variant)
		}
		if result := ns.Run(manifest, c.Kubectl(t.Context()).Path, "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-"); result.ExitCode != 0 {
			t.Errorf("%v: %s", variant, result.Stderr)
		}
	}

	objects, err := cluster.Decode(render(t, externalEtcd, "--set=monitoring.serviceMonitor=true,monitoring.prometheusRule=true"))
	clustertest.Must(t, err)
	for kind, want := range map[string]bool{"PodDisruptionBudget": true, "ServiceMonitor": true, "PrometheusRule": true, "PersistentVolumeClaim": false} {
		if got := slices.ContainsFunc(objects, func(obj *unstructured.Unstructured) bool { return obj.GetKind() == kind }); got != want {
			t.Errorf("with an external etcd and monitoring, has a %s: %t, want %t", kind, got, want)
		}
	}
}
