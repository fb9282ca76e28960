package fault

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"scalebridge.dev/scalebridge/internal/kube/webhook"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const externalEtcd = "--set=etcd.servers={https://etcd.invalid:2379},etcd.tlsSecret=etcd"

func TestTheChartRefusesHarmfulValues(t *testing.T) {
	clustertest.SkipIfShort(t)
	helm := clustertest.Tool(t, "helm")
	for values, want := range map[string]string{
		"replicas=2":                              "one replica or three",
		"replicas=4":                              "one replica or three",
		"replicas=3,port=12380":                   "choose another",
		"replicas=3,persistence.existingClaim=a":  "data-scalebridge-0",
		"replica=2":                               "replica",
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
		{"--set=api.enabled=false,networkPolicy.enabled=true,scaleIn.enabled=true"},
		{"--set=deploymentConfigs.enabled=false,networkPolicy.enabled=true,networkPolicy.from[0].ipBlock.cidr=10.0.0.0/8,networkPolicy.egress[0].ports[0].port=443"},
		{threeMembers, "--set=networkPolicy.enabled=true,networkPolicy.egress[0].ports[0].port=443,persistence.storageClass=fast"},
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

func TestOnlyMembersMayReachEachOthersPort(t *testing.T) {
	policy := rendered[networkingv1.NetworkPolicy](t, "networkpolicy.yaml", threeMembers, "--set=networkPolicy.enabled=true").Spec
	want := []networkingv1.NetworkPolicyPeer{{PodSelector: &policy.PodSelector}}
	if len(policy.Ingress) != 2 || policy.Ingress[1].Ports[0].Port.IntVal != 12380 || !cmp.Equal(policy.Ingress[1].From, want) {
		t.Errorf("the policy admits %v", policy.Ingress)
	}
}

// rendered decodes the first object of a template.
func rendered[T any](t *testing.T, template string, args ...string) (object T) {
	t.Helper()
	objects, err := cluster.Decode(render(t, append(args, "--show-only=templates/"+template)...))
	clustertest.Must(t, err)
	clustertest.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[0].Object, &object))
	return object
}

func TestTheChartBoundsWhatAHungServerCosts(t *testing.T) {
	for _, hook := range rendered[admissionregistrationv1.MutatingWebhookConfiguration](t, "webhook.yaml").Webhooks {
		if timeout := time.Duration(*hook.TimeoutSeconds) * time.Second; timeout != webhook.Timeout || timeout > time.Second {
			t.Errorf("%s times out after %s", hook.Name, timeout)
		}
		if policy := hook.ReinvocationPolicy; policy != nil && *policy != admissionregistrationv1.NeverReinvocationPolicy {
			t.Errorf("%s may be waited for twice", hook.Name)
		}
	}
	probe := rendered[appsv1.Deployment](t, "deployment.yaml").Spec.Template.Spec.Containers[0].ReadinessProbe
	if worst := probe.FailureThreshold * (probe.PeriodSeconds + probe.TimeoutSeconds); worst > 10 || probe.FailureThreshold < 2 {
		t.Errorf("the readiness probe is %v; want it to fail within 10 s, but not at the first slow answer", probe)
	}
}

func TestSafeScaleInCostsNothingUntilItIsTurnedOn(t *testing.T) {
	off, on := render(t), render(t, "--set=scaleIn.enabled=true")
	for _, text := range []string{"--scale-in", "scale-in.scalebridge.dev", "scalebridge:scale-in", "kind: ValidatingAdmissionPolicy", "[nodes]"} {
		if strings.Contains(off, text) || !strings.Contains(on, text) {
			t.Errorf("%q is in the default install: %t, and in one with scaleIn.enabled: %t", text, strings.Contains(off, text), strings.Contains(on, text))
		}
	}
	if off != render(t, "--set=scaleIn=null") {
		t.Error("values that lack scaleIn give another install")
	}
	if regexp.MustCompile(`resources: \[pods\]\n *verbs: .*(patch|update)`).MatchString(off) {
		t.Error("the default install may change pods")
	}

	// A write must pass the pipeline once.
	hooks := rendered[admissionregistrationv1.MutatingWebhookConfiguration](t, "webhook.yaml", "--set=scaleIn.enabled=true").Webhooks
	hooks = slices.DeleteFunc(hooks, func(hook admissionregistrationv1.MutatingWebhook) bool {
		return *hook.ClientConfig.Service.Path != "/webhooks/guard"
	})
	for values, want := range map[[2]string]int{{"", ""}: 0, {"enabled", ""}: 1, {"", "observe"}: 1, {"observe", "enabled"}: 1, {"disabled", "enabled"}: 1} {
		calls := 0
		for _, hook := range hooks {
			selector, err := metav1.LabelSelectorAsSelector(hook.NamespaceSelector)
			if clustertest.Must(t, err); selector.Matches(labels.Set{"scalebridge.dev/guard": values[0], "scalebridge.dev/scale-in": values[1]}) {
				calls++
			}
		}
		if calls != want {
			t.Errorf("with the labels guard and scale-in at %q, a write makes %d calls, want %d", values, calls, want)
		}
	}
}

// GKE Autopilot refuses a wildcard.
func TestTheWebhooksNameEachKind(t *testing.T) {
	configuration := rendered[admissionregistrationv1.MutatingWebhookConfiguration](t, "webhook.yaml",
		`--set=targets.widgets\.example\.com=Patch,targets.rayclusters\.ray\.io=None,targets.deployments\.apps=None`)
	named := resourcesByWebhook(&configuration)
	for hook, resources := range named {
		if slices.ContainsFunc(resources, func(resource string) bool { return strings.Contains(resource, "*") }) {
			t.Errorf("%s has a wildcard: %q", hook, resources)
		}
	}
	for resource, want := range map[string]bool{
		"apps/deployments": true, "/replicationcontrollers": true, "argoproj.io/rollouts": true, "example.com/widgets": true,
		"ray.io/rayclusters": false, "apps.scalebridge.dev/deploymentconfigs": false,
	} {
		guarded, kept := slices.Contains(named["guard.scalebridge.dev"], resource+"/scale"), slices.Contains(named["keep-count.scalebridge.dev"], resource)
		if guarded != want || kept != want {
			t.Errorf("%s is guarded: %t, and kept: %t; want %t", resource, guarded, kept, want)
		}
	}
}

// resourcesByWebhook writes each as GROUP/RESOURCE.
func resourcesByWebhook(configuration *admissionregistrationv1.MutatingWebhookConfiguration) map[string][]string {
	named := map[string][]string{}
	for _, hook := range configuration.Webhooks {
		for _, rule := range hook.Rules {
			for _, resource := range rule.Resources {
				named[hook.Name] = append(named[hook.Name], strings.Join(rule.APIGroups, ",")+"/"+resource)
			}
		}
	}
	return named
}
