package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// churn changes the status of the Deployment web eight times a second, as a busy rollout does. On a
// machine so busy that every request is slow it does so less often, or no writer would get through.
func (a *guardApp) churn() {
	ctx, cancel := context.WithCancel(a.t.Context())
	a.t.Cleanup(cancel)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		began := time.Now()
		patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Churning", "status": "True", "message": %q}]}}`, time.Now())
		// A patch that fails is made up for by the next.
		_, _ = a.Client.Kube.AppsV1().Deployments(a.Name).Patch(ctx, "web", types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		time.Sleep(max(time.Second/8, 5*time.Since(began)) - time.Since(began))
	}, 0)
}

// Any write can meet a change of the status by chance, so the limit only tells chance from a webhook
// that waits, which loses every one. `make bench ARGS=-parts=webhook` compares the rates.
func TestTheGuardLosesNoWriteToABusyStatus(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *clustertest.Namespace{
		"twin": newNamespace, "labelled": func(t *testing.T) *clustertest.Namespace { return guardLabelled(t, "enabled") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newGuardDeployment(t, start(t), 6, "1")
			a.Cluster.Metrics.SetFault(a.Name, metrics.Fault{User: cluster.ServerUser, Delay: 500 * time.Millisecond})
			a.autoscale(guardHPA{minReplicas: 6, maxReplicas: 12, metrics: []string{guardCPU}}, guardLoad(5, 0)).stall().running(7)
			a.churn()
			audit := a.Cluster.Audit()
			a.SetLoad(guardLoad(18, 0))
			a.reaches(12, 12)
			a.expectCountOwners("kube-controller-manager")

			requests, err := audit.Requests(cluster.HPAUser)
			clustertest.Must(t, err)
			writes := slices.DeleteFunc(requests, func(r cluster.Request) bool {
				return r.Namespace != a.Name || !r.IsWrite() || !strings.Contains(r.URI, "/scale")
			})
			if lost := slices.DeleteFunc(slices.Clone(writes), func(r cluster.Request) bool { return r.Code < 300 }); len(lost) > 15 {
				t.Errorf("the HPA lost %d of %d writes", len(lost), len(writes))
			}
		})
	}
}
