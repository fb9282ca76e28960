package autoscalers

import (
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
)

// ScaledObject is the kind by which KEDA scales a workload.
var ScaledObject = schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}

// IsKEDA reports whether a user is KEDA's operator, in whichever namespace that is installed. Its own writes
// restore, pause, wake or stop a workload. None is computed from pods, and no HPA's behavior applies to them.
func IsKEDA(user string) bool {
	_, name, err := serviceaccount.SplitUsername(user)
	return err == nil && name == "keda-operator"
}

// ScaledObjectOf returns the name of KEDA's object, if an HPA is KEDA's.
func ScaledObjectOf(hpa *autoscalingv2.HorizontalPodAutoscaler) string {
	for _, owner := range hpa.OwnerReferences {
		if schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() == ScaledObject {
			return owner.Name
		}
	}
	return ""
}

// IsPaused reports whether an HPA is that of a paused ScaledObject, whose annotations it has. KEDA deletes
// such an HPA, but some releases make it again until they have written the count of the pause.
func IsPaused(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	_, hasCount := hpa.Annotations["autoscaling.keda.sh/paused-replicas"]
	paused, _ := strconv.ParseBool(hpa.Annotations["autoscaling.keda.sh/paused"])
	return (hasCount || paused) && ScaledObjectOf(hpa) != ""
}
