package diagnose

// Knative gives each revision a Deployment and an HPA of its own, and keeps its routing state on the Revision alone.
const (
	// KnativeGroup is the API group of Revisions.
	KnativeGroup = "serving.knative.dev"
	// KnativeConfigurationLabel is on all that belongs to the revisions of one service.
	KnativeConfigurationLabel = KnativeGroup + "/configuration"
	// KnativeRevisionLabel is on all that belongs to one revision.
	KnativeRevisionLabel = KnativeGroup + "/revision"

	knativeGenerationLabel = KnativeGroup + "/configurationGeneration"
	knativeRoutingLabel    = KnativeGroup + "/routingState"
)

// reserveRevision returns the Knative Revision that the workload is or belongs to, if no route leads to it. That a newer one
// exists says nothing: it may be broken, or the traffic may be pinned.
func (j *judge) reserveRevision() *Revision {
	for _, revision := range j.KnativeRevisions {
		own := revision.GetUID() == j.Workload.GetUID() || revision.GetName() == j.Workload.GetLabels()[KnativeRevisionLabel]
		if own && InReserve(revision) {
			return &Revision{Object: revision, Siblings: j.KnativeRevisions, Pods: j.Pods, Cluster: j.Cluster, Namespace: j.Namespace, Time: j.Evidence.Time}
		}
	}
	return nil
}
