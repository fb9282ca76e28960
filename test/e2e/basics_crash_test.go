package e2e

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// It is not parallel, because it kills the shared server.
func TestEveryAcknowledgedWriteSurvivesKillMinus9(t *testing.T) {
	ns := newNamespace(t)
	configs := schema.GroupResource{Group: "apps.scalebridge.dev", Resource: "deploymentconfigs"}
	ns.Apply(basicsManifest(configs.Group, "replicas: 2"))
	pods := basicsUIDs(ns.WaitForReadyPods(basicsPods, 2))

	// Each writer raises the count of a config of its own until the server is
	// gone. Paused and with no trigger, those configs run no pod.
	const writers, enough, most = 4, 200, 1000
	scales := ns.Client.Scales.Scales(ns.Name)
	name := func(writer int) string { return fmt.Sprintf("counter-%d", writer) }
	var acknowledged [writers]int32
	var total atomic.Int32
	var wg sync.WaitGroup
	for w := range writers {
		ns.Apply(strings.ReplaceAll(basicsManifest(configs.Group, "replicas: 0", "triggers: []", "paused: true"), "web", name(w)))
		wg.Go(func() {
			for count := int32(1); count < most; count++ {
				scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Name: name(w)}, Spec: autoscalingv1.ScaleSpec{Replicas: count}}
				if _, err := scales.Update(t.Context(), configs, scale, metav1.UpdateOptions{}); err != nil {
					return
				}
				acknowledged[w] = count
				total.Add(1)
			}
		})
	}
	clustertest.Eventually(t, func() error {
		if n := total.Load(); n < enough {
			return fmt.Errorf("only %d writes so far", n)
		}
		return nil
	})
	shared.Server.Kill()
	wg.Wait()
	clustertest.Must(t, shared.Server.Start(t.Context()))

	for w, want := range acknowledged {
		scale, err := scales.Get(t.Context(), configs, name(w), metav1.GetOptions{})
		clustertest.Must(t, err)
		// The write that was in flight may have been stored too.
		if got := scale.Spec.Replicas; got != want && got != want+1 {
			t.Errorf("%s has %d, but %d was acknowledged", name(w), got, want)
		}
	}
	if diff := cmp.Diff(pods, basicsUIDs(ns.Pods(basicsPods))); diff != "" {
		t.Errorf("the crash changed the pods (-before +after):\n%s", diff)
	}
	clustertest.Must(t, basicsScale(t, ns, configs, 3))
	ns.WaitForReadyPods(basicsPods, 3)
}
