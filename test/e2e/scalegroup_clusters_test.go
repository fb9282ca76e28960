package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// groupFleet is a hub and a member cluster. Both are its own, since the tests kill parts of each.
type groupFleet struct{ hub, east *cluster.Cluster }

func TestScaleGroupAcrossClusters(t *testing.T) {
	t.Parallel()
	f := groupFleet{
		hub:  clustertest.Start(t, cluster.Options{}),
		east: clustertest.Start(t, cluster.Options{NoScalebridge: true}),
	}
	f.register(t, "east", clustertest.ReadFile(t, f.east.Kubeconfig))
	t.Run("Healthy", func(t *testing.T) {
		t.Run("AnExternalMetricScalesBothWithTheLeastRights", f.anExternalMetricScalesBoth)
		t.Run("ABrokenOrDeletedHPAKeepsItsRealCount", f.aBrokenHPAKeepsItsRealCount)
		t.Run("AMoveWaitsForARemoteMemberAndAMirrorCanBeRemote", f.aMoveWaitsForARemoteMember)
		t.Run("AChangedSecretTakesEffect", f.aChangedSecretTakesEffect)
		t.Run("AMemberThatCannotBeWatchedIsFollowed", f.anUnwatchedMemberIsFollowed)
	})
	t.Run("AKilledMemberHoldsAcrossARestart", func(t *testing.T) {
		f.anOutageHolds(t, "refuses connections", f.east.APIServer.Kill, func() { clustertest.Must(t, f.east.APIServer.Start(t.Context())) })
	})
	t.Run("AFrozenMemberHoldsAcrossARestart", func(t *testing.T) {
		f.anOutageHolds(t, "does not answer in time", f.east.APIServer.Freeze, f.east.APIServer.Thaw)
	})
	t.Run("ARestartMovesNothingOfAnOverflow", f.anOverflowOutlastsARestart)
	t.Run("AServerKilledBetweenTwoWritesConverges", f.aKilledServerConverges)
}

// sites returns a new namespace in the hub, and the one of the same name in the member cluster.
func (f groupFleet) sites(t *testing.T) (hub, east groupSite) {
	t.Helper()
	hub = groupSite{clustertest.NewNamespace(t, f.hub), t}
	clustertest.Must(t, f.east.EnsureNamespace(t.Context(), hub.Name))
	return hub, groupSite{clustertest.In(t, f.east, hub.Name), t}
}

func (f groupFleet) register(t *testing.T, name, kubeconfig string) {
	t.Helper()
	secret := corev1apply.Secret("cluster-"+name, cluster.ServerNamespace).WithData(map[string][]byte{"kubeconfig": []byte(kubeconfig)})
	_, err := f.hub.Kube.CoreV1().Secrets(cluster.ServerNamespace).Apply(t.Context(), secret, metav1.ApplyOptions{FieldManager: cluster.FieldManager})
	clustertest.Must(t, err)
}

func (f groupFleet) anExternalMetricScalesBoth(t *testing.T) {
	t.Parallel()
	hub, east := f.sites(t)
	hub.deploy("worker=1")
	east.deploy("worker=0")
	east.applyExample("member-rbac")
	account, err := f.east.ServiceAccount(t.Context(), east.Name, "scalebridge-member")
	clustertest.Must(t, err)
	hub.Kubectl("-n", cluster.ServerNamespace, "create", "secret", "generic", "cluster-least", "--from-file=kubeconfig="+account.Kubeconfig)
	audit := f.east.Audit()

	hub.SetLoad(metrics.Load{External: map[string]float64{"queue_length": 70}})
	example := clustertest.ReadFile(t, clustertest.Path(t, "artifacts/examples/scalegroup-clusters.yaml"))
	hub.Apply(strings.Replace(example, "cluster: east", "cluster: least", 1))
	hub.WaitForReadyPods("app=worker", 4)
	east.WaitForReadyPods("app=worker", 3)
	hub.SetLoad(metrics.Load{External: map[string]float64{"queue_length": 40}})
	hub.await("worker", "4: here=4 east=0")

	requests, err := audit.Requests(account.UserName)
	clustertest.Must(t, err)
	watched := false
	for _, request := range requests {
		watched = watched || (request.Verb == "watch" && request.Code == 200)
	}
	if !watched {
		t.Errorf("the example's rights did not allow a watch: %v", requests)
	}

	hub.Kubectl("patch", "hpa", "worker", "--type=merge", "-p", `{"spec": {"metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}}]}}`)
	clustertest.Eventually(t, func() error {
		if hub.Kubectl("get", "events", "--field-selector=reason=MetricNeedsLocalPods,involvedObject.kind=HorizontalPodAutoscaler", "-o", "name") == "" {
			return errors.New("the HPA has no Event about its metric")
		}
		return nil
	})
}

func (f groupFleet) aMoveWaitsForARemoteMember(t *testing.T) {
	t.Parallel()
	hub, east := f.sites(t)
	room := east.limitRoom("b", 1)
	hub.deploy("a=4")
	east.deploy("b=0 sum=0")
	hub.WaitForReadyPods("app=a", 4)
	hub.Apply(groupManifest("web", "policy: Priority", groupMember("b", "cluster: east"), groupMember("a")))
	hub.awaitStatus("{.status.members[*].readyReplicas} {.status.members[*].desiredReplicas}", "1 3 4 3")
	room(4)
	hub.await("web", "4: b=4 a=0")

	hub.Apply(groupManifest("sum", "policy: Observe, mirrorTo: {cluster: east, apiVersion: apps/v1, kind: Deployment, name: sum}", groupMember("b", "cluster: east")))
	east.awaitCounts("sum=4")
}

func (f groupFleet) aBrokenHPAKeepsItsRealCount(t *testing.T) {
	t.Parallel()
	hub, east := f.sites(t)
	hub.deploy("api=1 api-total=0")
	east.deploy("api=3")
	hub.SetLoad(metrics.Load{Selector: map[string]string{"app": "api"}, MilliCPU: 400})
	for _, site := range []groupSite{hub, east} {
		site.Apply(`
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: api}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}, maxReplicas: 9, targetCPUUtilizationPercentage: 50}`)
	}
	hub.applyExample("mirror")

	// The member cluster has no metrics, so its HPA reports the 0 that Karmada once copied.
	clustertest.Eventually(t, func() error {
		hpa, err := f.east.Kube.AutoscalingV2().HorizontalPodAutoscalers(east.Name).Get(t.Context(), "api", metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, c := range hpa.Status.Conditions {
			if c.Type == "ScalingActive" && c.Status == corev1.ConditionFalse && hpa.Status.DesiredReplicas == 0 {
				return nil
			}
		}
		return fmt.Errorf("the HPA is not broken yet: %+v", hpa.Status)
	})
	hub.awaitCounts("api=4 api-total=7")
	hub.Kubectl("delete", "hpa", "api")
	clustertest.Consistently(t, 3*time.Second, func() error { return hub.hasCounts("api=4 api-total=7") })

	east.deploy("api=5")
	changed := time.Now()
	hub.awaitCounts("api-total=9")
	t.Logf("a change in a watched member reached the mirror in %v", time.Since(changed))
}

func (f groupFleet) anUnwatchedMemberIsFollowed(t *testing.T) {
	t.Parallel()
	hub, east := f.sites(t)
	east.deploy("api=2")
	reader := east.User("reader", clustertest.Rule("apps", "deployments/scale", "get"))
	f.register(t, "read-only", clustertest.ReadFile(t, reader.Client.Kubeconfig))
	hub.Apply(groupManifest("g", "policy: Observe", groupMember("api", "cluster: read-only")))
	group := hub.await("g", "2: api=2")
	if want := "scalebridge.dev/scale-group=" + string(group.UID); group.Status.Selector != want {
		t.Errorf("the selector is %q, want %q", group.Status.Selector, want)
	}
	for _, count := range []string{"3", "1"} {
		east.deploy("api=" + count)
		changed := time.Now()
		hub.await("g", count+": api="+count)
		t.Logf("a change in a polled member reached the group in %v", time.Since(changed))
	}
}

func (f groupFleet) aChangedSecretTakesEffect(t *testing.T) {
	t.Parallel()
	hub, east := f.sites(t)
	east.deploy("api=2")
	hub.Apply(groupManifest("g", "replicas: 3", groupMember("api", "cluster: changing")))
	hub.awaitMessage("g", "Ready", "the Secret scalebridge-system/cluster-changing is missing")

	verified := fmt.Sprintf(`"server": %q, "certificate-authority-data": %q`, f.east.Config.Host, base64.StdEncoding.EncodeToString(f.east.Config.CAData))
	kubeconfig := func(cluster, user string) string {
		return fmt.Sprintf(`{"current-context": "x", "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
			"clusters": [{"name": "c", "cluster": {%s}}], "users": [{"name": "u", "user": {%s}}]}`, cluster, user)
	}
	for _, step := range [][3]string{
		{verified, `"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "s3cr3t"}`, "cluster-changing is refused: it uses exec"},
		{fmt.Sprintf(`"server": %q, "insecure-skip-tls-verify": true`, f.east.Config.Host), `"token": "s3cr3t"`, "cluster-changing is refused: it uses insecure-skip-tls-verify"},
		{verified, `"token": "s3cr3t"`, "does not accept the credentials"},
	} {
		f.register(t, "changing", kubeconfig(step[0], step[1]))
		hub.awaitMessage("g", "Ready", step[2])
		if all := hub.Kubectl("get", "scalegroups,events", "-o", "yaml"); strings.Contains(all, "s3cr3t") || strings.Contains(all, f.east.Config.Host) {
			t.Errorf("a part of the kubeconfig shows in:\n%s", all)
		}
	}
	if strings.Contains(clustertest.ReadFile(t, f.hub.Server.LogFile), "s3cr3t") {
		t.Error("a part of the kubeconfig is in the server's log")
	}

	f.register(t, "changing", clustertest.ReadFile(t, f.east.Kubeconfig))
	hub.await("g", "3: api=3")
	hub.Kubectl("-n", cluster.ServerNamespace, "delete", "secret", "cluster-changing")
	hub.await("g", "3: api=3(stale) Degraded/MemberStale")
}
