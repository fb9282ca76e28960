// Package diagnose judges why a HorizontalPodAutoscaler does or does not scale. It does no I/O:
// [Facts] go in, and a [Report] comes out.
package diagnose

import (
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/cli/argocd"
	"scalebridge.dev/scalebridge/internal/cli/timeline"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/hpa/settings"
	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/internal/knative/serving"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Facts are what a cluster said about one HPA. What lies beyond a broken link is left empty.
type Facts struct {
	HPA     *autoscalingv2.HorizontalPodAutoscaler
	Cluster *Cluster
	// Namespace is the HPA's, if it could be read.
	Namespace    *corev1.Namespace
	NamespaceErr error

	// Kind is how the cluster serves the kind in the HPA's reference, or nil if it does not.
	Kind *Kind
	// Lookalikes are the served kinds that a reference to a kind which is not served may have meant.
	Lookalikes []Kind

	// Target is the object in the HPA's reference, and Siblings are the others of its kind.
	Target    *unstructured.Unstructured
	TargetErr error
	Siblings  []*unstructured.Unstructured
	// Workload is the object behind a ScaleTarget, if it could be read, and otherwise Target.
	Workload *unstructured.Unstructured
	// Bridged is set if Scalebridge serves the target.
	Bridged *Bridged

	Scale    *autoscalingv1.Scale
	ScaleErr error

	// Pods are all that the Scale's selector matches.
	Pods    []*corev1.Pod
	PodsErr error
	// Usage is by pod and container. It is read where a request is lacking.
	Usage map[string]map[string]corev1.ResourceList
	// Owners holds the owners of the pods, and theirs, where pods are failing or outnumber the replicas.
	Owners map[types.UID]*unstructured.Unstructured
	// KnativeRevisions are those of the Knative service that the workload belongs to, where pods are failing.
	KnativeRevisions []*unstructured.Unstructured
	// Members are a group's workloads in this cluster, and FailedCreates the namespace's events of that
	// reason. Both are read where pods are lacking.
	Members       []*unstructured.Unstructured
	FailedCreates []*corev1.Event
	// Rivals are the other HPAs that have the same target or some of the same pods.
	Rivals []string
	Relatives

	// Holds are the ScaleHolds that bind it, or will.
	Holds []*policyv1.ScaleHold

	// Rescales are the HPA's SuccessfulRescale events, of which a cluster keeps about an hour.
	Rescales []*corev1.Event
	// Notices are the events that Scalebridge has left on the HPA.
	Notices []*corev1.Event
	// Scalings are the workload's ScalingReplicaSet events.
	Scalings []*corev1.Event
	// Application is the one through which Argo CD deploys the workload, if it could be read.
	Application *argocd.Application

	// Evidence holds the readings of the HPA's metrics.
	Evidence hpametrics.Evidence
	// BusyEvidence holds those of the metrics that tell which pods are busy, while the HPA wants fewer.
	BusyEvidence hpametrics.Evidence
}

// Cluster holds the facts that all HPAs share.
type Cluster struct {
	// APIs holds the API groups that are registered.
	APIs map[string]API
	// Kinds are all that are served.
	Kinds []Kind
	// Profiles are the ScaleProfiles that a ScaleTarget could use.
	Profiles []scalebridgev1.ScaleProfile
	// Settings are the flags of the Scalebridge server, if it told them.
	Settings *settings.Settings
	Webhooks Webhooks
	// Knative is read for Revisions that have no HPA, if it may be.
	Knative serving.Config
}

// API is the state of one API group.
type API struct {
	// APIService is the name of the group's APIService.
	APIService string
	// Outage says why the group does not answer. It is empty while it does.
	Outage string
	// ServiceNamespace is the namespace of the Service behind the group, if that is known.
	ServiceNamespace string
}

// Kind is how a cluster serves a kind.
type Kind struct {
	Kind       string
	Resource   schema.GroupVersionResource
	Namespaced bool
	// ScaleVersion is the group and version of its Scale. It is empty if there is no scale subresource.
	ScaleVersion string
}

// Bridged is what the three kinds of Scalebridge have in common.
type Bridged struct {
	subject.Subject
	Conditions []metav1.Condition
	// ReadOnly says why the count cannot be written. It is empty if it can.
	ReadOnly string
	// Reverts is true if the server undoes changes that are made behind its back.
	Reverts bool
	// Component is the part of the workload that a ScaleTarget scales.
	Component string
	// Group is set for a ScaleGroup.
	Group *scalebridgev1.ScaleGroup
}

// MetricsGroup returns the API group from which an HPA reads a metric.
func MetricsGroup(spec autoscalingv2.MetricSpec) string {
	switch {
	case spec.Resource != nil || spec.ContainerResource != nil:
		return resourceMetricsGroup
	case spec.External != nil:
		return "external.metrics.k8s.io"
	default:
		return "custom.metrics.k8s.io"
	}
}

const resourceMetricsGroup = "metrics.k8s.io"

// Group returns the HPA's target, if that is a ScaleGroup.
func (f *Facts) Group() *scalebridgev1.ScaleGroup { return ptr.Deref(f.Bridged, Bridged{}).Group }

// Past returns those of the facts that tell how the count came about.
func (f *Facts) Past() timeline.Sources {
	sources := timeline.Sources{Now: f.Evidence.Time, HPA: f.HPA, Events: slices.Concat(f.Rescales, f.Notices, f.Scalings)}
	if f.Scale != nil {
		sources.Replicas = &f.Scale.Spec.Replicas
	}
	if f.Workload != nil {
		sources.Workload = f.Workload
	}
	if f.Bridged != nil {
		sources.HistoryStart, sources.History = new(f.Target.GetCreationTimestamp()), f.Bridged.History
	}
	if path, kept := f.lastKept(); kept != nil {
		sources.Kept = traces.Records{path: *kept}
	}
	return sources
}

// component returns the part of the workload that the HPA scales, or "" for the whole.
func (f *Facts) component() string { return ptr.Deref(f.Bridged, Bridged{}).Component }

// LocalMembers returns a group's workloads in this cluster. The group may be nil.
func LocalMembers(group *scalebridgev1.ScaleGroup) (refs []scalebridgev1.TargetReference) {
	for _, member := range ptr.Deref(group, scalebridgev1.ScaleGroup{}).Spec.Members {
		if member.Cluster == "" {
			refs = append(refs, member.TargetRef)
		}
	}
	return refs
}
