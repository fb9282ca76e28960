package traces

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

// ManifestCopies are the annotations in which kubectl and kapp keep what they have applied.
var ManifestCopies = []string{corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/original"}

var autoscalerManagers = regexp.MustCompile(`^(kube-controller-manager$|vpa-recommender$|k3s$|keda|scalebridge($|-|/))`)

// IsAutoscaler reports whether a field manager is that of the HPA, on GKE too, of KEDA, or of the server on their behalf.
func IsAutoscaler(manager string) bool { return autoscalerManagers.MatchString(manager) }
