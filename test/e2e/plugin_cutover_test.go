package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
)

func cutoverService(selector string) string {
	return "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: None, selector: {" + selector + "}}}\n"
}

// This is why there is a cutover.
func TestApplyingAMigratedConfigAndDeletingTheOldLosesReadyPods(t *testing.T) {
	u := newCutoverUser(t, cutoverService("deploymentconfig: web"))
	seen := u.watchPods()
	inGit := strings.Replace(pluginWorkload("DeploymentConfig", "web", 4), "  replicas: 4\n", "", 1)
	migrated := u.Run(inGit, filepath.Join(pluginDir(t), "kubectl-scalebridge"), "migrate", "-f", "-", "--to", "deployment")
	pluginWantText(t, migrated.Stderr, "Warning: ", "spec.replicas is not set", "cutover")
	u.Apply(migrated.Stdout)
	u.Kubectl("rollout", "status", "deployment/web")
	u.refused(u.run("cutover", "dc/web"), "deployment/web exists, and no cutover made it")
	// This is what the garbage collector does to a deleted config, when it gets to it.
	u.Kubectl("scale", "dc/web", "--replicas=0")
	u.WaitForReadyPods("app=web", 1)
	if fewest, _ := seen(); fewest != 1 {
		t.Errorf("the fewest ready pods were %d, want the fault of 1", fewest)
	}
}

func TestACutoverAndItsUndoKeepEveryReadyPodAndInflateNothing(t *testing.T) {
	u := newCutoverUser(t, cutoverHPA+cutoverService("deploymentconfig: web"))
	seen := u.watchPods()
	rehearsal := u.must("cutover", "dc/web", "--dry-run=server")
	pluginWantText(t, rehearsal.Stderr, "deployment/web created at 4 (server dry run)", "dc/web scaled to 0")
	u.wantNoDeployment()
	u.wantScaled("DeploymentConfig")

	u.startOnly(0, kubelet.Held)
	finish := u.start()
	u.hpaStandsStill()
	u.startOnly(3, kubelet.Held)
	u.field("deployment/web", ".status.readyReplicas", "3")
	clustertest.Consistently(t, 3*time.Second, func() error {
		if count := *(rolloutSubject{u.Namespace, t}).config().Spec.Replicas; count != 4 {
			return fmt.Errorf("beside 3 new pods, the config has a count of %d", count)
		}
		return nil
	})
	u.startOnly(100, "")
	result := finish(nil)
	if result.ExitCode != 0 || result.Stdout != rehearsal.Stdout || strings.Contains(result.Stdout, " replicas:") {
		t.Fatalf("want the rehearsal's manifest, with no count:\n%s\n%s", rehearsal.Stdout, result)
	}
	u.wantScaled("Deployment")
	u.WaitForReadyPods(cutoverOldPods, 0)
	if applied := u.TryKubectl(result.Stdout, "apply", "-f", "-"); applied.ExitCode != 0 {
		t.Fatal(applied)
	}
	u.field("deployment/web", `.metadata.annotations.deployment\.kubernetes\.io/revision`, "1")
	if again := u.must("cutover", "dc/web"); again.Stdout != result.Stdout {
		t.Errorf("a second run gave %s", again)
	}

	pluginUser{u.UserWithRole("developer", "edit"), t}.must("cutover", "dc/web", "--undo")
	u.wantNoDeployment()
	u.wantScaled("DeploymentConfig")
	u.WaitForReadyPods(cutoverNewPods, 0)
	if fewest, _ := seen(); fewest < 4 {
		t.Errorf("the ready pods fell to %d", fewest)
	}
}

func TestACutoverInStepsSurvivesInterruptionsAndStaysWithinItsRoom(t *testing.T) {
	// This HPA would raise the config to its minimum again after each step, and never goes above it.
	u := newCutoverUser(t, strings.Replace(cutoverHPA, "maxReplicas: 12", "maxReplicas: 4", 1)+
		"---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {requests.cpu: 500m}}}")
	u.Kubectl("patch", "quota/tight", "--subresource=status", "-p", `{"status":{"hard":{"requests.cpu":"500m"},"used":{"requests.cpu":"400m"}}}`)
	clustertest.Eventually(t, func() error {
		if result := u.run("cutover", "dc/web", "--dry-run"); !strings.Contains(result.Stderr, "requests.cpu of the quota tight has room for 1 more of these pods, not 4; pass --step=1") {
			return fmt.Errorf("want a refusal: %s", result)
		}
		return nil
	})
	// The watch holds it to the quota instead, whose controller stalls while other tests install kinds.
	u.Kubectl("delete", "quota/tight")
	seen := u.watchPods()

	u.startOnly(0, kubelet.Held)
	stop := u.start("--step=1")
	u.hpaStandsStill()
	u.startOnly(2, kubelet.Held)
	u.field("deployment/web", ".status.replicas", "3")
	u.refused(stop(os.Interrupt), "interrupted", "nothing is autoscaled until the cutover ends: hpa/web")

	u.Cluster.Kubelet.SetRule(u.Name, func(*corev1.Pod) kubelet.Behavior { return kubelet.Held })
	stop = u.start("--undo")
	u.field("dc/web", ".spec.replicas}/{.status.replicas", "3/3")
	u.field("deployment/web", ".status.replicas", "2")
	stop(os.Kill)

	u.startOnly(100, "")
	u.must("cutover", "dc/web")
	u.wantScaled("Deployment")
	u.WaitForReadyPods(cutoverNewPods, 4)
	if fewest, most := seen(); fewest < 4 || most > 5 {
		t.Errorf("there were as few as %d ready pods, and as many as %d pods", fewest, most)
	}
}

func TestACutoverThatCannotFinishLeavesAllAsItWas(t *testing.T) {
	u := newCutoverUser(t, strings.Replace(cutoverHPA, "maxReplicas: 12", "maxReplicas: 4", 1))
	seen, web := u.watchPods(), rolloutSubject{u.Namespace, t}
	before := fmt.Sprint(web.podNames(cutoverOldPods), u.hpa("web").Spec.ScaleTargetRef)
	asItWas := func() {
		t.Helper()
		u.wantNoDeployment()
		if after := fmt.Sprint(web.podNames(cutoverOldPods), u.hpa("web").Spec.ScaleTargetRef); after != before {
			t.Errorf("got %s, want %s", after, before)
		}
	}
	u.startOnly(0, kubelet.Held)
	stop := u.start()
	u.field("deployment/web", ".status.replicas", "4")
	u.refused(stop(os.Interrupt), "interrupted", "run this again")
	u.wantScaled("DeploymentConfig")

	u.startOnly(1, kubelet.CrashLoop)
	u.refused(u.run("cutover", "dc/web", "--timeout=2s"), "no progress for 2s", "dc/web has the pods and the autoscalers, as before")
	asItWas()

	// No template shows that this Service would lose its endpoint.
	u.startOnly(100, "")
	u.Kubectl("label", "pod", web.podNames(cutoverOldPods)[0], "role=leader")
	u.Apply(cutoverService("role: leader"))
	u.refused(u.run("cutover", "dc/web"), "service/web selects role=leader", "as before")
	asItWas()
	if fewest, _ := seen(); fewest < 4 {
		t.Errorf("the ready pods fell to %d", fewest)
	}
}

func TestACutoverNamesWhatIsInItsWayAndItsAdviceWorks(t *testing.T) {
	u := newCutoverUser(t, cutoverHPA+cutoverService("deployment: web-1")+
		"---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 4, selector: {matchLabels: {deployment: web-1}}}}")
	seen := u.watchPods()
	u.must("adopt", "hpa/web", "--timeout=2m")
	u.Kubectl("annotate", "dc/web", "scalebridge.dev/min-replicas=2")
	for _, command := range u.refused(u.run("cutover", "dc/web"), "lower bound", "ScaleTarget web", "service/web", "Warning: pdb/web") {
		u.paste(command)
	}
	u.wantNoDeployment()
	u.must("cutover", "dc/web")
	u.wantScaled("Deployment")
	if fewest, _ := seen(); fewest < 4 {
		t.Errorf("the ready pods fell to %d", fewest)
	}
}

func TestACutoverOfPodsWithOneWritersVolumeNeverRunsBothSets(t *testing.T) {
	u := newCutoverUser(t, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	// No controller runs here that would take this off.
	u.Kubectl("patch", "pvc/data", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	web := rolloutSubject{u.Namespace, t}
	web.simulate(map[string]kubelet.Behavior{"web-2": kubelet.Held})
	web.patch(`{"spec":{"replicas":1,"template":{"spec":{"volumes":[{"name":"data","persistentVolumeClaim":{"claimName":"data"}}]}}}}`)
	u.field("rc/web-2", ".metadata.name", "web-2")
	u.refused(u.run("cutover", "dc/web"), "dc/web is rolling out", "ReadWriteOnce", "--stop-first")
	web.simulate(nil)
	u.rolledOut(2)
	u.WaitForReadyPods("app=web", 1)

	seen := u.watchPods()
	pluginWantText(t, u.must("cutover", "dc/web", "--stop-first").Stdout, "  replicas: 1\n")
	u.WaitForReadyPods(cutoverNewPods, 1)
	u.must("cutover", "dc/web", "--undo")
	u.WaitForReadyPods(cutoverOldPods, 1)
	if _, most := seen(); most > 1 {
		t.Errorf("%d pods ran at once", most)
	}
}

func TestACutoverWorksWithOpenShiftsScaleAnImageTriggerAndAScaledObject(t *testing.T) {
	u := newCutoverUser(t, cutoverService("app: web"))
	group := u.Name + ".keda.example.com"
	u.Apply(targetCRD(group, "ScaledObject", "scaledobjects",
		"{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}"))
	u.Apply(`{apiVersion: ` + group + `/v1alpha1, kind: ScaledObject, metadata: {name: web}, spec: {scaleTargetRef: {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: web}}}`)
	rolloutSubject{u.Namespace, t}.patch(`{"spec":{"template":{"spec":{"containers":[{"name":"app","image":" "}]}},
		"triggers":[{"type":"ImageChange","imageChangeParams":{"automatic":true,"containerNames":["app"],"from":{"kind":"ImageStreamTag","name":"web:prod"}}}]}}`)
	server, scaledObject, seen := "--server="+u.likeOpenShift(group), "scaledobjects."+group+"/web", u.watchPods()

	u.startOnly(0, kubelet.Held)
	finish := u.start(server)
	u.field("deployment/web", ".spec.replicas", "4")
	u.field(scaledObject, `.metadata.annotations.autoscaling\.keda\.sh/paused`, "true")
	u.Kubectl("scale", "dc/web", "--replicas=5")
	u.field("deployment/web", ".spec.replicas", "5")
	u.startOnly(100, "")
	result := finish(nil)
	if result.ExitCode != 0 {
		t.Fatal(result)
	}
	pluginWantText(t, result.Stdout, "image: web:1", "image.openshift.io/triggers", "kind: ScaledObject")
	u.WaitForReadyPods(cutoverNewPods, 5)
	u.field(scaledObject, ".spec.scaleTargetRef.kind}{.metadata.annotations", "Deployment")

	u.must("cutover", "dc/web", "--undo", server)
	u.WaitForReadyPods(cutoverOldPods, 5)
	u.field(scaledObject, ".spec.scaleTargetRef.apiVersion", "apps.openshift.io/v1")
	if fewest, _ := seen(); fewest < 4 {
		t.Errorf("the ready pods fell to %d", fewest)
	}
}
