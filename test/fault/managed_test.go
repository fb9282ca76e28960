package fault

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// gkeAdmission admits a pod of a system priority class only under a quota that covers it.
const gkeAdmission = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: ResourceQuota
  configuration:
    apiVersion: apiserver.config.k8s.io/v1
    kind: ResourceQuotaConfiguration
    limitedResources:
    - resource: pods
      matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]
`

func TestTheDefaultInstallSuitsManagedClustersHelmAndArgoCD(t *testing.T) {
	t.Parallel()
	admission := filepath.Join(t.TempDir(), "admission.yaml")
	clustertest.Must(t, os.WriteFile(admission, []byte(gkeAdmission), 0o600))
	c := clustertest.Start(t, cluster.Options{
		NoScalebridge: true, NoMetrics: true, Controllers: []string{"resourcequota-controller"},
		APIServerFlags: []string{"--admission-control-config-file=" + admission},
	})
	ns := clustertest.In(t, c, cluster.ServerNamespace)
	chart := clustertest.Path(t, "artifacts/chart")
	helm := func(args ...string) string {
		t.Helper()
		result := ns.Run("", clustertest.Tool(t, "helm"), append(args, "--namespace", ns.Name)...)
		if result.ExitCode != 0 {
			t.Fatal(result)
		}
		return result.Stdout
	}
	port, err := cluster.FreePort()
	clustertest.Must(t, err)
	onPort := fmt.Sprint("--set=servicePort=", port)
	helm("install", "scalebridge", chart, "--create-namespace", "--server-side=true", onPort)

	deployment, err := c.Kube.AppsV1().Deployments(ns.Name).Get(t.Context(), "scalebridge", metav1.GetOptions{})
	clustertest.Must(t, err)
	createPod := func(namespace string) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "server"}, Spec: deployment.Spec.Template.Spec}
		_, err := c.Kube.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	if err := createPod(metav1.NamespaceDefault); err == nil || !strings.Contains(err.Error(), "insufficient quota") {
		t.Fatalf("the pod in a namespace with no quota: %v, want GKE's refusal", err)
	}
	clustertest.Eventually(t, func() error { return createPod(ns.Name) })

	// The server runs beside Helm's objects, of which only the Service is changed.
	clustertest.Must(t, c.Install(t.Context(), cluster.Installation{
		Manifest: render(t, "--show-only=templates/deployment.yaml", "--show-only=templates/service.yaml"),
		Flags:    []string{fmt.Sprint("--secure-port=", port)}, NoStart: true,
	}))
	c.Server.Port = port
	clustertest.Must(t, c.Server.Start(t.Context()))
	bundles := func(want string) error {
		got := ns.Kubectl("get", "apiservice/v1.scalebridge.dev", "apiservice/v1.apps.scalebridge.dev", "mutatingwebhookconfiguration/scalebridge",
			"-o=jsonpath={range .items[*]}{.spec.caBundle}{.webhooks[0].clientConfig.caBundle} {end}")
		if got != want+" "+want+" "+want {
			return fmt.Errorf("the bundles are %q, want %q in each", got, want)
		}
		return nil
	}
	own := ns.Kubectl("get", "secret/scalebridge-tls", `-o=jsonpath={.data.ca\.crt}`)

	// Argo CD renders without the cluster.
	for _, values := range []string{"--set=serveOpenShiftGroup=true", "--set=serveOpenShiftGroup=false"} {
		if diff := cmp.Diff(helm("template", "scalebridge", chart, values, "--dry-run=server"), render(t, values)); diff != "" {
			t.Errorf("%s renders differently without lookup:\n%s", values, diff)
		}
	}

	t.Run("an HPA's kind is added", func(t *testing.T) { testAnHPAsKindIsAdded(t, c) })
	t.Run("a ScaleTarget's kind is added", func(t *testing.T) { testAScaleTargetsKindIsAdded(t, c) })
	t.Run("a request meets one webhook", func(t *testing.T) { testARequestMeetsOneWebhook(t, c) })
	t.Run("a tenant cannot churn the configuration", func(t *testing.T) { testATenantCannotChurnTheConfiguration(t, c) })
	t.Run("a replacement is mended in one write", func(t *testing.T) {
		testAReplacementIsMendedInOneWrite(t, c, rendered[admissionregistrationv1.MutatingWebhookConfiguration](t, "webhook.yaml", onPort))
	})
	t.Run("the admissions enforcer is not fought", func(t *testing.T) { testTheAdmissionsEnforcerIsNotFought(t, c) })

	// It would soon mend a bundle that Helm had blanked.
	c.Server.Kill()
	helm("upgrade", "scalebridge", chart, "--set=guardWindow=7m")
	clustertest.Must(t, bundles(own))
	helm("rollback", "scalebridge")
	clustertest.Must(t, bundles(own))
	helm("upgrade", "scalebridge", chart, "--set=tls.existingSecret=supplied", "--set-file=tls.caBundle="+filepath.Join(c.Dir, "host-ca.crt"))
	clustertest.Must(t, bundles(base64.StdEncoding.EncodeToString(c.CA.PEM)))
}
