package members

import (
	"context"
	"math"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// reportingGroups have workloads that leave status.readyReplicas out when it is 0.
var reportingGroups = []string{"", "apps", "apps.openshift.io", "apps.scalebridge.dev", "argoproj.io"}

// readReady returns what a workload reports as its ready replicas, or nil. A passing failure leaves the last answer.
func (s *Syncer) readReady(ctx context.Context, conn *connection, scale Scale) *int32 {
	last := s.Observation().Ready
	if !s.wantsReady || time.Now().Before(s.readyRefusedUntil) {
		return nil
	}
	var workload *unstructured.Unstructured
	err := conn.do(ctx, func(ctx context.Context) (err error) {
		workload, err = conn.dynamic.Resource(scale.Resource).Namespace(s.ref.Namespace).Get(ctx, s.ref.Name, metav1.GetOptions{})
		return err
	})
	if apierrors.IsForbidden(err) {
		s.readyRefusedUntil = time.Now().Add(s.timing.refusedWatch)
		return nil
	}
	if err != nil {
		return last
	}
	ready, found, _ := unstructured.NestedInt64(workload.Object, "status", "readyReplicas")
	if !found && last == nil && !slices.Contains(reportingGroups, scale.Resource.Group) {
		return nil
	}
	return new(int32(min(max(ready, 0), math.MaxInt32)))
}
