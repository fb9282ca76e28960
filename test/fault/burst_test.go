package fault

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestAStopInABurstOfWritesLosesNoRecord(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoMetrics: true, Controllers: []string{}})
	ns := clustertest.NewNamespace(t, c)
	client, name := c.Scalebridge.ScalebridgeV1().ScaleTargets(ns.Name), func(i int) string { return fmt.Sprint("web-", i) }
	acknowledged := make([]atomic.Int32, 8)
	for i := range acknowledged {
		ns.Apply(shopWorkload("Deployment", name(i), "{app: "+name(i)+"}", 1, "") + fmt.Sprintf(`---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: %s}
spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}}`, name(i)))
	}
	ns.Kubectl("wait", "--for=condition=Ready", "scaletargets", "--all", "--timeout=2m")

	writing, stop := context.WithCancel(t.Context())
	defer stop()
	var writers sync.WaitGroup
	for i := range acknowledged {
		writers.Go(func() {
			for count := int32(2); ; count++ {
				patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, count)
				if c.Scalebridge.ScalebridgeV1().RESTClient().Patch(types.MergePatchType).Namespace(ns.Name).Resource("scaletargets").
					Name(name(i)).SubResource("scale").Body(patch).Do(writing).Error() != nil {
					return
				}
				acknowledged[i].Store(count)
			}
		})
	}
	clustertest.Eventually(t, func() error {
		count := acknowledged[0].Load()
		target, err := client.Get(t.Context(), name(0), metav1.GetOptions{})
		if err == nil && (len(target.Status.History) == 0 || target.Status.History[0].To >= count) {
			return errors.New("each write still waits for its record")
		}
		return err
	})
	clustertest.Must(t, c.Server.Terminate(t.Context()))
	stop()
	writers.Wait()

	clustertest.Must(t, c.Server.Start(t.Context()))
	for i := range acknowledged {
		target, err := client.Get(t.Context(), name(i), metav1.GetOptions{})
		clustertest.Must(t, err)
		history := target.Status.History
		if len(history) == 0 || history[0].To < acknowledged[i].Load() {
			t.Fatalf("%s was scaled to %d, but its history is %+v", name(i), acknowledged[i].Load(), history)
		}
		for n, entry := range history {
			if entry.To != history[0].To-int32(n) || entry.Reason != scalebridgev1.ScaleReasonRequested {
				t.Fatalf("%s was raised one by one, but its history is %+v", name(i), history)
			}
		}
	}
}
