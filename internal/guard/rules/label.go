package rules

import scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"

// ModeInPlace returns the mode of a workload that is guarded by the labels of its namespace, given
// the annotations of the workload and of its HPAs.
func ModeInPlace(namespaceLabels map[string]string, annotations ...map[string]string) scalebridgev1.RolloutGuardMode {
	for _, of := range annotations {
		if of[scalebridgev1.GuardLabel] == scalebridgev1.LabelDisabled {
			return scalebridgev1.RolloutGuardDisabled
		}
	}
	switch namespaceLabels[scalebridgev1.GuardLabel] {
	case scalebridgev1.LabelEnabled:
		return scalebridgev1.RolloutGuardEnabled
	case scalebridgev1.LabelObserve:
		return scalebridgev1.RolloutGuardObserve
	default:
		return scalebridgev1.RolloutGuardDisabled
	}
}
