package members

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Update returns the status of the member at ref, brought up to date. Counts are only ever
// replaced by counts that were read, and a member that has not been tried yet stays as it was.
func (o Observation) Update(status scalebridgev1.GroupMemberStatus, ref Ref) scalebridgev1.GroupMemberStatus {
	if o.Scale != nil {
		status.DesiredReplicas, status.Replicas = new(o.Scale.Desired), new(o.Scale.Replicas)
		if ref.Cluster == "" {
			status.Selector = o.Scale.Selector
		}
	}
	switch {
	case o.ReadErr != nil:
		if !status.Stale {
			status.Stale, status.StaleSince = true, new(metav1.Now().Rfc3339Copy())
		}
		if !isGone(o.ReadErr) {
			status.MissingSince = nil
		} else if status.MissingSince == nil {
			status.MissingSince = new(metav1.Now().Rfc3339Copy())
		}
		status.Message = fmt.Sprintf("%s cannot be read: %v", ref, o.ReadErr)
	case o.Scale != nil:
		status.Stale, status.StaleSince, status.MissingSince, status.Message = false, nil, nil, ""
	}
	return status
}
