package v1

// Labels of revisions and their pods. The names are OpenShift's, because oc selects by them.
const (
	// ConfigNameLabel names the config on each of its ReplicationControllers. History and adoption select by it.
	ConfigNameLabel = "openshift.io/deployment-config.name"
	// ConfigPodLabel names the config on the pods of all its revisions.
	ConfigPodLabel = "deploymentconfig"
	// RevisionPodLabel names the ReplicationController on its pods.
	RevisionPodLabel = "deployment"
	// HookForLabel names the ReplicationController on its hook pods.
	HookForLabel = "openshift.io/deployer-pod-for.name"
	// HookTypeLabel is hook-pre, hook-mid or hook-post on a hook pod.
	HookTypeLabel = "openshift.io/deployer-pod.type"
)

// OpenShift's annotations of revisions and their pods.
const (
	// ConfigNameAnnotation names the config on a ReplicationController and on its pods.
	ConfigNameAnnotation = "openshift.io/deployment-config.name"
	// RevisionAnnotation holds the revision's number on a ReplicationController and on its pods.
	RevisionAnnotation = "openshift.io/deployment-config.latest-version"
	// RevisionNameAnnotation names the ReplicationController on its pods.
	RevisionNameAnnotation = "openshift.io/deployment.name"
	// EncodedConfigAnnotation holds, as JSON, the config that a revision was made from.
	EncodedConfigAnnotation = "openshift.io/encoded-deployment-config"
	// PhaseAnnotation holds a revision's RevisionPhase.
	PhaseAnnotation = "openshift.io/deployment.phase"
	// StatusReasonAnnotation says what started a revision or, once it has failed, why it did.
	StatusReasonAnnotation = "openshift.io/deployment.status-reason"
	// CancelledAnnotation is "true" on a revision whose rollout is to stop.
	CancelledAnnotation = "openshift.io/deployment.cancelled"
	// ReplicasAnnotation holds the count that the controller last gave a revision.
	ReplicasAnnotation = "openshift.io/deployment.replicas"
	// DesiredReplicasAnnotation holds the config's count at the time the revision was made.
	DesiredReplicasAnnotation = "kubectl.kubernetes.io/desired-replicas"
)

// Annotations that OpenShift lacks.
const (
	// HealthyAnnotation is "true" on a revision that was ever complete with an available pod, and
	// "false" until then. Read it with WasHealthy.
	HealthyAnnotation = "scalebridge.dev/was-healthy"
	// ProgressAnnotation is the controller's record of how far a revision's rollout has come.
	ProgressAnnotation = "scalebridge.dev/rollout-progress"
	// OutdatedTemplateAnnotation identifies, on the newest revision, the template that a restored backup
	// gave its config. That template starts no revision unless someone asks for one.
	OutdatedTemplateAnnotation = "scalebridge.dev/outdated-template"
	// AllowUnhealthyRollbackAnnotation, if "true" on a config, permits a rollback to a revision that was never healthy.
	AllowUnhealthyRollbackAnnotation = "scalebridge.dev/allow-unhealthy-rollback"
)

// RevisionPhase says where a revision's rollout stands.
type RevisionPhase string

const (
	// RevisionNew has not begun, or is to be tried again.
	RevisionNew RevisionPhase = "New"
	// RevisionRunning is being rolled out.
	RevisionRunning RevisionPhase = "Running"
	// RevisionComplete replaced all earlier revisions.
	RevisionComplete RevisionPhase = "Complete"
	// RevisionFailed timed out, was cancelled or superseded, or was aborted by a hook.
	RevisionFailed RevisionPhase = "Failed"
)

// WasHealthy reports whether the ReplicationController with these annotations was ever healthy.
// One that OpenShift made has no such record, so there a complete rollout counts.
func WasHealthy(annotations map[string]string) bool {
	if healthy, recorded := annotations[HealthyAnnotation]; recorded {
		return healthy == "true"
	}
	return RevisionPhase(annotations[PhaseAnnotation]) == RevisionComplete
}
