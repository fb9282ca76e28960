package guard

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/history"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	recordLabel = "scalebridge.dev/guard-record"
	recordKey   = "record.json"
)

// record is what the status of one of the server's own kinds would hold, for a workload that is
// guarded in place. It exists from the first write that a rollout provokes until the window closes.
type record struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	Selector   string    `json:"selector"`

	Rollout   *scalebridgev1.RolloutWindow `json:"rollout,omitempty"`
	Condition *metav1.Condition            `json:"condition,omitempty"`
	History   []scalebridgev1.ScaleChange  `json:"history,omitempty"`
}

// records keeps each record in a ConfigMap of the server's namespace, where every replica finds it
// and no user's object shows it.
type records struct {
	*InPlace
	namespace  string
	configMaps corev1client.ConfigMapInterface
	informer   cache.SharedIndexInformer
}

func newRecords(p *InPlace, namespace string) *records {
	return &records{
		InPlace: p, namespace: namespace, configMaps: p.Guard.Host.CoreV1().ConfigMaps(namespace),
		informer: coreinformers.NewFilteredConfigMapInformer(p.Guard.Host, namespace, 0, nil, func(options *metav1.ListOptions) { options.LabelSelector = recordLabel }),
	}
}

func (rs *records) explainFailure(ctx context.Context, reflector *cache.Reflector, err error) {
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf(`the server is not ready without the rollout guard's records; add to the Role scalebridge:guard in namespace %s the rule `+
			`{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}: %w`, rs.namespace, err)
	}
	cache.DefaultWatchErrorHandler(ctx, reflector, err)
}

// recordName has the workload's namespace, by which queues take turns, and the ConfigMap's name.
func recordName(target autoscalers.Target) cache.ObjectName {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s/%s", target.GroupKind, target.ObjectName))
	return cache.NewObjectName(target.Namespace, fmt.Sprintf("scalebridge-guard-%x", digest[:16]))
}

// parseRecord returns the zero record, which is soon deleted, for a ConfigMap that someone has spoilt.
func parseRecord(configMap *corev1.ConfigMap) (r record) {
	if json.Unmarshal([]byte(configMap.Data[recordKey]), &r) != nil {
		return record{}
	}
	return r
}

func (rs *records) get(name cache.ObjectName) (*corev1.ConfigMap, record) {
	obj, exists, _ := rs.informer.GetStore().GetByKey(rs.namespace + "/" + name.Name) // A cache cannot fail.
	if !exists {
		return nil, record{}
	}
	return obj.(*corev1.ConfigMap), parseRecord(obj.(*corev1.ConfigMap))
}

// recall adds to a subject what is on record of it.
func (rs *records) recall(s *subject.Subject) {
	if _, r := rs.get(recordName(s.Target())); r.UID == s.Object.UID {
		r.addTo(s)
	}
}

func (r record) addTo(s *subject.Subject) {
	s.Rollout.Window, s.Rollout.Condition = (*scalebridge.RolloutWindow)(r.Rollout), r.Condition
	s.History = make([]scalebridge.ScaleChange, len(r.History))
	for i := range r.History {
		utilruntime.Must(scalebridgev1.Convert_v1_ScaleChange_To_scalebridge_ScaleChange(&r.History[i], &s.History[i], nil))
	}
}

// changed queues a change of a count for the record, if there is one by then.
func (rs *records) changed(s *subject.Subject, from, to int32, user string) {
	if to == from {
		return
	}
	change := &scalebridgev1.ScaleChange{Time: metav1.Now().Rfc3339Copy(), User: user, From: from, To: to, Requested: to, Reason: scalebridgev1.ScaleReasonRequested}
	if user == FieldManager {
		change.Reason = scalebridgev1.ScaleReasonReleased
	}
	rs.Guard.Status.Observe(s.Target(), Review{UID: s.Object.UID, subject: s, change: change})
}

func (rs *records) nameOf(obj any) cache.ObjectName {
	configMap := obj.(*corev1.ConfigMap)
	return cache.NewObjectName(parseRecord(configMap).Namespace, configMap.Name)
}

func (rs *records) load(ctx context.Context, name cache.ObjectName, reviews []Review) (*subject.Subject, saveFunc, error) {
	configMap, r := rs.get(name)
	if configMap == nil && len(reviews) == 0 {
		return nil, nil, nil
	}
	if configMap == nil {
		// The record may be too new for the cache.
		if live, err := rs.configMaps.Get(ctx, name.Name, metav1.GetOptions{}); err == nil {
			configMap, r = live, parseRecord(live)
		} else if !apierrors.IsNotFound(err) {
			return nil, nil, err
		}
	}
	for _, review := range reviews {
		s := review.subject
		if r.UID != s.Object.UID {
			r = record{APIVersion: s.Kind.GroupVersion().String(), Kind: s.Kind.Kind, Namespace: s.Object.Namespace, Name: s.Object.Name, UID: s.Object.UID}
		}
		if r.Selector = s.Selector.String(); review.change != nil {
			r.History = history.Record(r.History, *review.change)
		}
	}

	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name, UID: r.UID}, Status: autoscalingv1.ScaleStatus{Selector: r.Selector}}
	s := subject.OfScale(schema.FromAPIVersionAndKind(r.APIVersion, r.Kind), scale)
	r.addTo(s)
	hpas := rs.Guard.Autoscalers.For(s.Target())
	s.Rollout.Mode = rs.modeOf(r.Namespace, hpas)
	// The HPA has the count as of its last poll, and reading that takes no right on the workload.
	for _, hpa := range hpas {
		s.Replicas, s.StatusReplicas = hpa.Status.CurrentReplicas, hpa.Status.CurrentReplicas
	}
	return s, func(ctx context.Context, next status) error {
		r.Rollout, r.Condition = next.window, next.condition
		// A cache that is still empty says nothing of labels and HPAs.
		unguarded := s.Rollout.Mode == scalebridge.RolloutGuardDisabled && rs.Guard.Status.leading.Load()
		closed := rules.PhaseAt(time.Now(), false, next.window, rs.Guard.Window) == rules.Steady && (next.window == nil || next.window.HeldReplicas == 0)
		return rs.save(ctx, name.Name, configMap, r, unguarded || closed)
	}, nil
}

// save conflicts unless stored is the latest version, or nil with none.
func (rs *records) save(ctx context.Context, name string, stored *corev1.ConfigMap, r record, over bool) error {
	encoded, err := json.Marshal(r)
	next := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{recordLabel: "true"}},
		Data:       map[string]string{recordKey: string(encoded)},
	}
	switch {
	case err != nil, over && stored == nil:
	case over:
		err = rs.configMaps.Delete(ctx, name, *metav1.NewRVDeletionPrecondition(stored.ResourceVersion))
	case stored == nil:
		_, err = rs.configMaps.Create(ctx, next, metav1.CreateOptions{FieldManager: FieldManager})
	case stored.Data[recordKey] != next.Data[recordKey]:
		next.ResourceVersion = stored.ResourceVersion
		_, err = rs.configMaps.Update(ctx, next, updateOptions)
	}
	return err
}
