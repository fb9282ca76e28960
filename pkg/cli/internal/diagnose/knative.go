package diagnose

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Knative gives each revision a Deployment and an HPA of its own, and keeps its routing state on the Revision alone.
const (
	// KnativeGroup is the API group of Revisions.
	KnativeGroup = "serving.knative.dev"
	// KnativeConfigurationLabel is on all that belongs to the revisions of one service.
	KnativeConfigurationLabel = KnativeGroup + "/configuration"

	knativeRevisionLabel   = KnativeGroup + "/revision"
	knativeGenerationLabel = KnativeGroup + "/configurationGeneration"
	knativeRoutingLabel    = KnativeGroup + "/routingState"
)

// reserveRevision returns the Knative Revision that the workload is or belongs to, if no route leads to it. That a newer one
// exists says nothing: it may be broken, or the traffic may be pinned.
func (j *judge) reserveRevision() *unstructured.Unstructured {
	for _, revision := range j.KnativeRevisions {
		own := revision.GetUID() == j.Workload.GetUID() || revision.GetName() == j.Workload.GetLabels()[knativeRevisionLabel]
		if own && revision.GetLabels()[knativeRoutingLabel] == "reserve" {
			return revision
		}
	}
	return nil
}

// reserveFails advises a deletion only where it takes nothing that serves, or that the service may have to go back to.
func (j *judge) reserveFails(revision *unstructured.Unstructured, failing []*corev1.Pod) Finding {
	generation := func(revision *unstructured.Unstructured) int {
		n, _ := strconv.Atoi(revision.GetLabels()[knativeGenerationLabel]) // Without one, nothing is newer.
		return n
	}
	replaced := slices.ContainsFunc(j.KnativeRevisions, func(other *unstructured.Unstructured) bool {
		_, ready := trueCondition(other, "Ready")
		return ready && other.GetLabels()[knativeRoutingLabel] == "active" && generation(other) > generation(revision)
	})
	finding := Finding{
		Code:   "SupersededRevisionFails",
		Cause:  fmt.Sprintf("superseded revision %s gets no traffic, and still has %s in %s", revision.GetName(), count(len(failing), "pod"), Failure(failing[0])),
		Remedy: "delete it; a newer revision is ready, and has the traffic", Commands: []string{j.kubectl("delete", nameOf(revision))},
	}
	if !replaced || j.readyPods() > 0 {
		finding.Remedy = "see why they fail, and keep the revision while it has a ready pod, or no newer one serves"
		finding.Commands = []string{j.kubectl("describe", "pod/"+failing[0].Name)}
	}
	return finding
}
