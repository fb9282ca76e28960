package deploymentconfig

import (
	"encoding/json"
	"hash/maphash"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/rollout"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// revision is what the cache keeps of a ReplicationController, which holds its template twice. It
// never changes once it is made.
type revision struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	config cache.ObjectName
	// state has the Number 0 if the ReplicationController has a config's label but is no revision.
	state           rollout.Revision
	minReadySeconds int32
	template        *revisions.Fingerprint
	// outdated is the digest of a template that triggers nothing.
	outdated string
	// unanchored is when a deletion of its config last began, or zero.
	unanchored time.Time
	// failure is the ReplicaFailure condition, while that is true.
	failure *corev1.ReplicationControllerCondition
}

// DeepCopyObject shares what the revision points to, since nothing changes that.
func (r *revision) DeepCopyObject() runtime.Object { return new(*r) }

func newRevision(rc *corev1.ReplicationController, template *revisions.Fingerprint) *revision {
	r := &revision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         rc.Namespace,
			Name:              rc.Name,
			UID:               rc.UID,
			ResourceVersion:   rc.ResourceVersion,
			DeletionTimestamp: rc.DeletionTimestamp,
			OwnerReferences:   rc.OwnerReferences,
		},
		config: cache.NewObjectName(rc.Namespace, rc.Labels[appsv1.ConfigNameLabel]),
		state: rollout.Revision{
			Replicas:  ptr.Deref(rc.Spec.Replicas, 1),
			Phase:     appsv1.RevisionPhase(rc.Annotations[appsv1.PhaseAnnotation]),
			Reason:    rc.Annotations[appsv1.StatusReasonAnnotation],
			Cancelled: rc.Annotations[appsv1.CancelledAnnotation] == "true",
			Healthy:   appsv1.WasHealthy(rc.Annotations),
			Pods:      rc.Status.Replicas,
			Ready:     rc.Status.ReadyReplicas,
			Available: rc.Status.AvailableReplicas,
			Observed:  rc.Status.ObservedGeneration >= rc.Generation,
		},
		minReadySeconds: rc.Spec.MinReadySeconds,
		template:        template,
		outdated:        rc.Annotations[appsv1.OutdatedTemplateAnnotation],
	}
	if at, ok := rc.Annotations[revisions.UnanchoredAnnotation]; ok {
		r.unanchored, _ = time.Parse(time.RFC3339, at) // A spoilt one counts as none.
	}
	if number, ok := revisions.Number(rc); ok {
		r.state.Number = number
	}
	// A record that someone has spoilt counts as none: the stage is then worked out anew.
	if progress := rc.Annotations[appsv1.ProgressAnnotation]; progress != "" && json.Unmarshal([]byte(progress), &r.state.Progress) != nil {
		r.state.Progress = rollout.Progress{}
	}
	for _, condition := range rc.Status.Conditions {
		if condition.Type == corev1.ReplicationControllerReplicaFailure && condition.Status == corev1.ConditionTrue {
			r.failure = &condition
		}
	}
	return r
}

// annotationsOf is the way back from newRevision. An empty value stands for an absent annotation.
func annotationsOf(state *rollout.Revision) map[string]string {
	annotations := map[string]string{
		appsv1.ReplicasAnnotation:     strconv.Itoa(int(state.Replicas)),
		appsv1.PhaseAnnotation:        string(state.Phase),
		appsv1.StatusReasonAnnotation: state.Reason,
		appsv1.HealthyAnnotation:      strconv.FormatBool(state.Healthy),
		appsv1.CancelledAnnotation:    "",
		appsv1.ProgressAnnotation:     "",
	}
	if state.Cancelled {
		annotations[appsv1.CancelledAnnotation] = "true"
	}
	if progress, err := json.Marshal(&state.Progress); err == nil && string(progress) != "{}" {
		annotations[appsv1.ProgressAnnotation] = string(progress)
	}
	return annotations
}

// trimmer turns ReplicationControllers into revisions. It remembers recent fingerprints, since a
// ReplicationController changes several times with each scaling, and its encoded config never does.
type trimmer struct {
	seed         maphash.Seed
	fingerprints *lru.Cache
}

func newTrimmer() *trimmer {
	return &trimmer{seed: maphash.MakeSeed(), fingerprints: lru.New(4096)}
}

func (t *trimmer) trim(obj any) (any, error) {
	rc, ok := obj.(*corev1.ReplicationController)
	if !ok {
		return obj, nil
	}
	key := maphash.String(t.seed, rc.Annotations[appsv1.EncodedConfigAnnotation])
	fingerprint, known := t.fingerprints.Get(key)
	if !known {
		fingerprint = revisions.FingerprintOfRevision(rc)
		t.fingerprints.Add(key, fingerprint)
	}
	return newRevision(rc, fingerprint.(*revisions.Fingerprint)), nil
}
