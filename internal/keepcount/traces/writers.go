package traces

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// ManifestCopies are the annotations in which kubectl and kapp keep what they have applied.
var ManifestCopies = []string{corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/original"}

var autoscalerManagers = regexp.MustCompile(`^(kube-controller-manager$|vpa-recommender$|k3s$|keda|scalebridge($|-|/))`)

// IsAutoscaler reports whether a field manager is that of the HPA, on GKE too, of KEDA, or of the server on their behalf.
func IsAutoscaler(manager string) bool { return autoscalerManagers.MatchString(manager) }

// Flagger is the field manager of Flagger.
const Flagger = "flagger"

// DefaultSetters are the field managers through which a person sets a count. Mozilla is that of any
// console that passes on the browser's User-Agent, as OpenShift's does.
var DefaultSetters = []string{"kubectl-edit", "kubectl-patch", "argocd-server", "Mozilla"}

// scalers scale by writing the object. To keep their writes would stall a canary or a cutover.
var scalers = []string{Flagger, "kubectl-scalebridge"}

// MeansTheCount reports whether a field manager writes a count on purpose, and not as part of a manifest.
func MeansTheCount(manager string, setters []string) bool {
	return slices.Contains(setters, manager) || slices.Contains(scalers, manager)
}
