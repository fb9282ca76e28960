package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/internal/scalein"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestTheServerCanMarkPodsAndChangeNothingElse(t *testing.T) {
	t.Parallel()
	const (
		pods = `---
{apiVersion: v1, kind: Pod, metadata: {name: full, generateName: f, labels: {app: web}, annotations: {note: mine, scalebridge.dev/busy: "true"}}, spec: {containers: [{name: app, image: "web:1"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {containers: [{name: app, image: "web:1"}]}}`
		mark   = `{"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-1", "scalebridge.dev/scale-in-mark": "{}"}}}`
		unmark = `{"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": null, "scalebridge.dev/scale-in-mark": null}}}`
	)
	server, err := shared.User(cluster.ServerUser)
	clustertest.Must(t, err)
	// Dry runs pass the same admission, and leave no mark for the real server to take back.
	patch := func(ns *clustertest.Namespace, pod, patch string) error {
		_, err := server.Kube.CoreV1().Pods(ns.Name).Patch(t.Context(), pod, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	refused := func(ns *clustertest.Namespace, pod, change, why string) {
		t.Helper()
		if err := patch(ns, pod, change); err == nil || !strings.Contains(err.Error(), scalein.PolicyName) || !strings.Contains(err.Error(), why) {
			t.Errorf("%s of pod %s: %v, want the policy's refusal with %q", change, pod, err, why)
		}
	}
	labelled, observed, plain := newNamespace(t), newNamespace(t), newNamespace(t)
	labelled.Label(scalebridgev1.ScaleInLabel, scalebridgev1.LabelEnabled)
	observed.Label(scalebridgev1.ScaleInLabel, scalebridgev1.LabelObserve)
	for _, ns := range []*clustertest.Namespace{labelled, observed, plain} {
		ns.Apply(pods)
	}
	clustertest.Eventually(t, func() error {
		if patch(plain, "bare", mark) == nil {
			return fmt.Errorf("the policy %s is not in force", scalein.PolicyName)
		}
		return patch(labelled, "bare", mark)
	})

	for _, pod := range []string{"full", "bare"} {
		clustertest.Must(t, patch(labelled, pod, mark))
		refused(observed, pod, mark, "only in a namespace with the label")
		refused(plain, pod, mark, "only in a namespace with the label")
		for _, change := range []string{
			`{"metadata": {"annotations": {"note": "other"}}}`,
			`{"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-1", "scalebridge.dev/busy": "false"}}}`,
			`{"metadata": {"labels": {"app": "other"}}}`,
			`{"metadata": {"finalizers": ["example.com/keep"]}}`,
			`{"metadata": {"generateName": "other"}}`,
			`{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "1"}]}}`,
			`{"spec": {"containers": [{"name": "app", "image": "web:2"}]}}`,
			`{"spec": {"activeDeadlineSeconds": 1}}`,
		} {
			refused(labelled, pod, change, "may change nothing of a pod but")
		}
	}
	for _, removal := range []string{`{"metadata": {"annotations": {"note": null}}}`, `{"metadata": {"annotations": null}}`, `{"metadata": {"labels": null}}`} {
		refused(labelled, "full", removal, "may change nothing of a pod but")
	}

	// Anyone else is free, and a mark can be taken back after the label has gone.
	plain.Kubectl("patch", "pod/full", "--type=merge", "-p", mark)
	if err := patch(plain, "full", unmark); err != nil && scaleInIsMarked(plain.Pods("app=web")[0]) {
		t.Error(err)
	}
	for _, subresource := range []string{"status", "ephemeralcontainers", "resize", "eviction"} {
		if answer := labelled.TryKubectl("", "auth", "can-i", "--as="+cluster.ServerUser, "patch", "pods", "--subresource="+subresource); !strings.HasPrefix(answer.Stdout, "no") {
			t.Error(answer)
		}
	}
}

func TestAForgedReviewMarksNothing(t *testing.T) {
	t.Parallel()
	audit := shared.Audit()
	a := newScaleInApp(t, scalebridgev1.LabelEnabled, scaleInDeployment, 4)
	a.pin(scaleInQueue, scaleInAtOnce, scaleInQueueOf(4))
	a.release()
	a.awaitWebhook()
	direct, err := shared.Server.Direct(t.Context())
	clustertest.Must(t, err)
	stranger, err := shared.NewClient("nobody", rest.AnonymousClientConfig(direct.Config))
	clustertest.Must(t, err)
	live, err := a.scale()
	clustertest.Must(t, err)

	scale := fmt.Sprintf(`{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"uid": %q}, "spec": {"replicas": %%d}, "status": {"selector": %q}}`, live.UID, live.Status.Selector)
	for _, claim := range []struct {
		user     string
		from, to int
	}{{cluster.HPAUser, 4, 1}, {cluster.HPAUser, 9, 4}, {"system:serviceaccount:keda:keda-operator", 4, 0}} {
		forged := fmt.Appendf(nil, `{"request": {"uid": "1", "namespace": %q, "name": "web", "subResource": "scale", "userInfo": {"username": %q},
			"resource": {"group": "apps", "version": "v1", "resource": "deployments"}, "oldObject": `+scale+`, "object": `+scale+`}}`, a.Name, claim.user, claim.from, claim.to)
		answer, err := stranger.Kube.Discovery().RESTClient().Post().AbsPath("/webhooks/guard").SetHeader("Content-Type", "application/json").Body(forged).DoRaw(t.Context())
		if err != nil || claim.to > 0 && !strings.Contains(string(answer), `"patch"`) {
			t.Fatalf("the answer to %+v is %s, %v", claim, answer, err)
		}
		a.keeps(4, 1)
	}
	a.keeps(4, 2)
	if writes := slices.Concat(a.writes(audit, cluster.ServerUser, "pods"), a.writes(audit, cluster.ServerUser, "events")); len(writes) > 0 {
		t.Errorf("the server wrote %v", writes)
	}
}

// scaleInNoDecreases refuses every decrease of a namespace's Deployments, so that marks stay for as long as they can.
const scaleInNoDecreases = `---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments/scale]}]},
  validations: [{expression: object.spec.replicas >= oldObject.spec.replicas}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`

// It turns parallel only once it has killed and started the shared server.
func TestNoMarkOutlivesItsDecreaseAcrossARestart(t *testing.T) {
	a := newScaleInApp(t, scalebridgev1.LabelEnabled, scaleInDeployment, 3)
	a.Apply(fmt.Sprintf(scaleInNoDecreases, a.Name))
	t.Cleanup(func() {
		policies := shared.Kube.AdmissionregistrationV1()
		clustertest.Must(t, policies.ValidatingAdmissionPolicyBindings().Delete(context.Background(), a.Name, metav1.DeleteOptions{}))
		clustertest.Must(t, policies.ValidatingAdmissionPolicies().Delete(context.Background(), a.Name, metav1.DeleteOptions{}))
	})
	a.annotate(corev1.PodDeletionCost, "-5", 0)
	a.annotate(corev1.PodDeletionCost, "5", 2)
	a.pin(scaleInQueue, scaleInAtOnce, scaleInQueueOf(1))
	clustertest.Eventually(t, func() error {
		if result := a.TryKubectl("", "scale", "deployment/web", "--replicas=2", "--dry-run=server"); result.ExitCode == 0 {
			return fmt.Errorf("the policy is not in force: %s", result)
		}
		return nil
	})
	a.awaitWebhook()
	a.release()
	clustertest.Eventually(t, func() error {
		if !slices.ContainsFunc(a.Pods("app=web"), scaleInIsMarked) {
			return fmt.Errorf("%s has no marks", a.Name)
		}
		return nil
	})
	shared.Server.Kill()
	a.setMinimum(3)
	marked := slices.ContainsFunc(a.Pods("app=web"), scaleInIsMarked)
	clustertest.Must(t, shared.Server.Start(t.Context()))
	if !marked {
		t.Fatal("the marks had gone before the server did")
	}

	t.Parallel()
	a.hasCosts("-5 - 5")
}

func TestTheManualsWorkerTakesNoJobOnceItIsChosen(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.Kubectl("apply", "-f", clustertest.Path(t, "artifacts/examples/busy-worker.yaml"))
	pod := ns.WaitForReadyPods("app=worker", 1)[0].Name
	account, err := shared.ServiceAccount(t.Context(), ns.Name, "worker")
	clustertest.Must(t, err)
	worker := ns.As(account)
	clustertest.Eventually(t, func() error {
		if result := worker.TryKubectl("", "get", "pod", pod); result.ExitCode != 0 {
			return fmt.Errorf("it has no rights yet: %s", result)
		}
		return nil
	})

	// The queue has two jobs, and a decrease chooses the pod just as the second comes. A shell's function cannot have a dash in its name.
	queue := `kubectl() { "$KUBECTL" -n "$NAMESPACE" "$@"; }
state() { kubectl get pod "$POD" -o 'jsonpath={.metadata.annotations.scalebridge\.dev/busy}'; }
next_job() {
  [ -z "$job" ] && echo 1 && return
  [ "$job" = 1 ] && kubectl annotate pod "$POD" scalebridge.dev/scale-in-mark=chosen >/dev/null && echo 2
}
run_job() { echo "runs $1 with busy=$(state)"; }
return_job() { echo "returns $1 with busy=$(state)"; }
sleep() { :; }
`
	script := strings.ReplaceAll(ns.Kubectl("get", "configmap/worker", `-o=jsonpath={.data.worker\.sh}`), "-job", "_job")
	result := worker.Run(queue+script, "env", "POD="+pod, "NAMESPACE="+ns.Name, "KUBECTL="+shared.Kubectl(t.Context()).Path, "sh")
	if result.Stdout != "runs 1 with busy=true\nreturns 2 with busy=false\n" {
		t.Error(result)
	}
}
