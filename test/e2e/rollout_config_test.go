package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const rolloutImageTrigger = `{type: ImageChange, imageChangeParams: {automatic: true, containerNames: [web], from: {name: "web:latest"}}}`

func TestRolloutWritesNothingForChurnThatItDoesNotReport(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 2", "strategy: {type: Recreate}")
	core, before, audit := web.Client.Kube.CoreV1(), web.config(), shared.Audit()
	var round int
	clustertest.Consistently(t, 2*time.Second, func() error {
		round++
		condition := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Noise","status":"True","message":"%d"}]}}`, round)
		_, podErr := core.Pods(web.Name).Patch(t.Context(), web.podNames("")[0], types.StrategicMergePatchType, condition, metav1.PatchOptions{}, "status")
		_, rcErr := core.ReplicationControllers(web.Name).Patch(t.Context(), "web-1", types.StrategicMergePatchType, condition, metav1.PatchOptions{}, "status")
		return errors.Join(podErr, rcErr)
	})

	if diff := cmp.Diff(before, web.config()); diff != "" {
		t.Errorf("the config was written (-before +after):\n%s", diff)
	}
	requests, err := audit.Requests(cluster.ServerUser)
	clustertest.Must(t, err)
	for _, request := range requests {
		// The Event of the completion can still have been on its way.
		if request.Namespace == web.Name && request.IsWrite() && request.Resource != "events" {
			t.Errorf("the server wrote: %s", request)
		}
	}
}

func TestRolloutAdoptsOrphansWithoutARestart(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 2", "revisionHistoryLimit: 1")
	for version := int64(2); version <= 3; version++ {
		web.setImage(fmt.Sprint("web:", version))
		web.waitFor(version, rolloutComplete)
	}
	before := web.podNames("")
	web.Kubectl("delete", "dc/web", "--cascade=orphan")

	// With no count, as the manifest of an autoscaled config has none.
	web.Apply(rolloutManifest("web:3"))
	web.waitFor(3, rolloutComplete)
	clustertest.Must(t, web.hasSizes(0, 2))
	if after := web.podNames(""); !slices.Equal(before, after) {
		t.Errorf("the pods were %v and are %v", before, after)
	}
	namespace, err := web.Client.Kube.CoreV1().Namespaces().Get(t.Context(), web.Name, metav1.GetOptions{})
	clustertest.Must(t, err)
	for _, rc := range web.revisions() {
		if diff := cmp.Diff([]metav1.OwnerReference{revisions.Owner(web.config()), revisions.Anchor(namespace)}, rc.OwnerReferences); diff != "" {
			t.Errorf("the owners of %s (-want +got):\n%s", rc.Name, diff)
		}
	}
	web.setImage("web:4")
	web.waitFor(4, rolloutComplete)
}

func TestOnlyARealDeletionLeavesRevisionsToTheGarbageCollector(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1")
	configs := web.Client.Scalebridge.AppsV1().DeploymentConfigs(web.Name)
	clustertest.Must(t, configs.Delete(t.Context(), "web", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
	if err := configs.Delete(t.Context(), "web", *metav1.NewPreconditionDeleteOptions("another")); err == nil {
		t.Fatal("a deletion of another UID succeeded")
	}
	if rc := web.revisions()[1]; !revisions.IsAnchored(&rc) {
		t.Errorf("the owners of %s are %v, want its namespace too", rc.Name, rc.OwnerReferences)
	}

	// Each of these is deleted about when the controller creates its first revision.
	for i := range 20 {
		name := fmt.Sprint("brief-", i)
		config := web.config()
		config.ObjectMeta = metav1.ObjectMeta{Name: name}
		_, err := configs.Create(t.Context(), config, metav1.CreateOptions{})
		clustertest.Must(t, err)
		time.Sleep(time.Duration(i) * time.Millisecond)
		clustertest.Must(t, configs.Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	clustertest.Must(t, configs.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	clustertest.Eventually(t, func() error {
		if left := web.Kubectl("get", "rc,pods", "-o=name"); left != "" {
			return fmt.Errorf("these are left:\n%s", left)
		}
		return nil
	})
}

func TestRolloutIsNotUndoneByAConfigFromAnOldBackup(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1")
	// The store knows nothing of this revision, as if it were made after the backup.
	later := web.config()
	later.Status.LatestVersion, later.Spec.Template.Spec.Containers[0].Image = 2, "web:2"
	rc, err := revisions.New(later)
	clustertest.Must(t, err)
	_, err = web.Client.Kube.CoreV1().ReplicationControllers(web.Name).Create(t.Context(), rc, metav1.CreateOptions{})
	clustertest.Must(t, err)
	web.waitFor(2, rolloutComplete)
	web.scale(2)
	web.waitForSizes(0, 2)

	web.setImage("web:2")
	web.waitFor(2, rolloutComplete)
	web.setImage("web:1")
	web.waitFor(3, rolloutComplete)
}

func TestRolloutIsNotStartedByAnExportedStatus(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1")
	for _, version := range []int{2, 9} {
		exported := rolloutManifest("web:1", "replicas: 1") + fmt.Sprintf("status: {latestVersion: %d, observedGeneration: 40, replicas: 3}\n", version)
		result := web.TryKubectl(exported, "apply", "-f", "-")
		rolloutMentions(t, result.Stderr, "status.latestVersion")
		if latest := web.config().Status.LatestVersion; result.ExitCode != 0 || latest != 1 {
			t.Fatalf("the latest version is %d after %s", latest, result)
		}
	}
	web.patch(`{"status":{"latestVersion":2}}`)
	web.waitFor(2, rolloutComplete)
}

func TestRolloutRefusesAnInvalidTemplateAtOnce(t *testing.T) {
	t.Parallel()
	web := newRolloutSubject(t)
	refused := func(err error, parts ...string) {
		t.Helper()
		if !apierrors.IsInvalid(err) {
			t.Fatalf("got %v, want 422", err)
		}
		rolloutMentions(t, err.Error(), parts...)
	}
	refused(web.TryApply(rolloutManifest("")), "spec.template.spec.containers[0].image: Required value")
	refused(web.TryApply(strings.Replace(rolloutManifest("web:1"), "image:", "volumeMounts: [{name: data, mountPath: /data}], image:", 1)),
		`DeploymentConfig`, `spec.template.spec.containers[0].volumeMounts[0].name: Not found: "data"`)
	refused(web.TryApply(rolloutManifest("web:1", "strategy: {type: Custom}")), "deployer pod")

	web.Apply(rolloutManifest("web:1"))
	refused(web.tryPatch(`{"spec":{"template":{"spec":{"restartPolicy":"Never"}}}}`), "spec.template.spec.restartPolicy")
	refused(web.tryPatch(`{"spec":{"template":{"spec":{"containers":[{"name":"web","args":[%q]}]}}}}`, strings.Repeat("x", 300<<10)), "too large")
	if generation := web.config().Generation; generation != 1 {
		t.Errorf("a refused change was stored: the generation is %d", generation)
	}
}

func TestRolloutThatTheHostForbidsIsWarnedAboutAndReported(t *testing.T) {
	t.Parallel()
	web := newRolloutSubject(t)
	web.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {replicationcontrollers: "0", pods: "0"}}}`)
	web.Kubectl("wait", "resourcequota/none", "--for=jsonpath={.status.used.pods}=0", "--timeout=2m")
	ns, warnings := web.WithWarnings()
	ns.Apply(rolloutManifest("web:1"))
	rolloutMentions(t, strings.Join(warnings.All(), "\n"), "may not roll out", "quota")
	rolloutMentions(t, web.waitFor(1, "ReplicationControllerCreateError"), "quota")

	web.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: "0"}}}`)
	clustertest.Eventually(t, func() error {
		if failure := rolloutCondition(web.config(), appsv1.DeploymentReplicaFailure); !strings.Contains(failure.Message, "quota") {
			return fmt.Errorf("ReplicaFailure is %+v", failure)
		}
		return nil
	})
}

func TestRolloutOfABlankImageWaitsForOne(t *testing.T) {
	t.Parallel()
	web := newRolloutSubject(t)
	ns, warnings := web.WithWarnings()
	ns.Apply(rolloutManifest(" ", "triggers: ["+rolloutImageTrigger+"]",
		`strategy: {rollingParams: {post: {failurePolicy: Abort, tagImages: [{to: {kind: ImageStreamTag, name: "web:live"}}]}}}`))
	rolloutMentions(t, strings.Join(warnings.All(), "\n"), "--image-stream-registry", `container "web" has no image`, "post.tagImages is skipped")
	rolloutMentions(t, web.waitFor(0, "ImageMissing"), `container "web"`)
	if _, err := web.post("instantiate", "DeploymentRequest", map[string]any{"force": true}); !apierrors.IsBadRequest(err) {
		t.Errorf("instantiate gave %v, want 400", err)
	}

	web.setImage("web:1")
	web.waitFor(1, rolloutComplete)
	// With no ConfigChange trigger, only the image counts.
	web.patch(`{"spec":{"template":{"metadata":{"annotations":{"changed":"yes"}}}}}`)
	web.waitFor(1, rolloutComplete)
	web.setImage("web:2")
	web.waitFor(2, rolloutComplete)
	if cause := web.config().Status.Details.Causes[0].Type; cause != appsv1.DeploymentTriggerOnImageChange {
		t.Errorf("the cause is %s", cause)
	}
}

// Not parallel, because it restarts the server with another flag.
func TestRolloutResolvesImageTriggersInARegistry(t *testing.T) {
	manifest := rolloutManifest(" ", "triggers: [{type: ConfigChange}, "+rolloutImageTrigger+"]")
	earlier := newRolloutSubject(t)
	earlier.Apply(manifest)
	earlier.waitFor(0, "ImageMissing")

	args := shared.Server.Args
	restart := func(args []string) {
		// A server that ends in good order gives up its Lease, so its successor need not wait.
		clustertest.Must(t, shared.Server.Terminate(t.Context()))
		shared.Server.Args = args
		clustertest.Must(t, shared.Server.Start(t.Context()))
	}
	defer restart(args)
	restart(append(slices.Clone(args), "--image-stream-registry=registry.example"))

	later := newRolloutSubject(t)
	later.Apply(manifest)
	for _, web := range []rolloutSubject{earlier, later} {
		web.waitFor(1, rolloutComplete)
		if image, want := web.Pods("")[0].Spec.Containers[0].Image, "registry.example/"+web.Name+"/web:latest"; image != want {
			t.Errorf("the image is %q, want %q", image, want)
		}
		generation := web.config().Generation
		web.Apply(manifest)
		if now := web.config().Generation; now != generation {
			t.Errorf("applying the blank image again made generation %d of %d", now, generation)
		}
	}
}
