package guard

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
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

// Records is the Store of the workloads that are guarded in place. It keeps each record in a ConfigMap of
// the server's namespace, where every replica finds it and no user's object shows it.
type Records struct {
	namespace  string
	window     time.Duration
	hpas       *autoscalers.Index
	configMaps corev1client.ConfigMapInterface
	informer   cache.SharedIndexInformer
}

// NewRecords returns Records that are empty until they are run. window is the guard's.
func NewRecords(host kubernetes.Interface, namespace string, hpas *autoscalers.Index, window time.Duration) (*Records, error) {
	rs := &Records{
		namespace: namespace, window: window, hpas: hpas, configMaps: host.CoreV1().ConfigMaps(namespace),
		informer: coreinformers.NewFilteredConfigMapInformer(host, namespace, 0, nil, func(options *metav1.ListOptions) { options.LabelSelector = recordLabel }),
	}
	return rs, rs.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if apierrors.IsForbidden(err) {
			err = fmt.Errorf(`the server is not ready without the rollout guard's records; add to the Role scalebridge:guard in namespace %s the rule `+
				`{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}: %w`, namespace, err)
		}
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	})
}

// Run follows the ConfigMaps until ctx ends.
func (rs *Records) Run(ctx context.Context) { rs.informer.RunWithContext(ctx) }

// Ready fails until the records have been read. Without them, an HPA's replay of an inflated count would go through.
func (rs *Records) Ready(*http.Request) error {
	if !rs.informer.HasSynced() {
		return fmt.Errorf("the ConfigMaps of namespace %s, which hold the rollout guard's records, have not been listed; the log says why", rs.namespace)
	}
	return nil
}

func recordName(target autoscalers.Target) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s/%s", target.GroupKind, target.ObjectName))
	return fmt.Sprintf("scalebridge-guard-%x", digest[:16])
}

// parseRecord returns the zero record for a ConfigMap that someone has spoilt. The workload's next review replaces that.
func parseRecord(configMap *corev1.ConfigMap) (r record) {
	if configMap == nil || json.Unmarshal([]byte(configMap.Data[recordKey]), &r) != nil {
		return record{}
	}
	return r
}

func (rs *Records) cached(target autoscalers.Target) *corev1.ConfigMap {
	obj, _, _ := rs.informer.GetStore().GetByKey(rs.namespace + "/" + recordName(target)) // A cache cannot fail.
	configMap, _ := obj.(*corev1.ConfigMap)
	return configMap
}

// Recall implements Store.
func (rs *Records) Recall(s *subject.Subject) { parseRecord(rs.cached(s.Target())).addTo(s) }

func (r record) addTo(s *subject.Subject) {
	if r.UID != s.Object.UID {
		return
	}
	s.Rollout.Window, s.Rollout.Condition = (*scalebridge.RolloutWindow)(r.Rollout), r.Condition
	s.History = make([]scalebridge.ScaleChange, len(r.History))
	for i := range r.History {
		utilruntime.Must(scalebridgev1.Convert_v1_ScaleChange_To_scalebridge_ScaleChange(&r.History[i], &s.History[i], nil))
	}
}

func recordOf(s *subject.Subject, state rules.State) record {
	r := record{
		APIVersion: s.Kind.GroupVersion().String(), Kind: s.Kind.Kind, Namespace: s.Object.Namespace, Name: s.Object.Name, UID: s.Object.UID,
		Rollout: state.Window, Condition: state.Condition, History: make([]scalebridgev1.ScaleChange, len(s.History)),
	}
	if s.Selector != nil {
		r.Selector = s.Selector.String()
	}
	for i := range s.History {
		utilruntime.Must(scalebridgev1.Convert_scalebridge_ScaleChange_To_v1_ScaleChange(&s.History[i], &r.History[i], nil))
	}
	return r
}

func (r record) subject() *subject.Subject {
	return subject.OfScale(schema.FromAPIVersionAndKind(r.APIVersion, r.Kind), &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name, UID: r.UID}, Status: autoscalingv1.ScaleStatus{Selector: r.Selector},
	})
}

// Load implements Store. The subject's Version is the ConfigMap's.
func (rs *Records) Load(ctx context.Context, target autoscalers.Target, reviewed *subject.Subject) (*subject.Subject, error) {
	configMap := rs.cached(target)
	if configMap == nil && reviewed == nil {
		return nil, nil
	}
	if configMap == nil {
		// The record may be too new for the cache.
		if live, err := rs.configMaps.Get(ctx, recordName(target), metav1.GetOptions{}); err == nil {
			configMap = live
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	stored := parseRecord(configMap)
	s := stored.subject()
	if reviewed != nil {
		s = recordOf(reviewed, rules.State{}).subject()
	}
	if stored.addTo(s); configMap != nil {
		s.Version = configMap.ResourceVersion
	}
	setPolledCount(s, rs.hpas.For(target))
	return s, nil
}

// Save implements Store. It deletes a record that has nothing left to tell.
func (rs *Records) Save(ctx context.Context, s *subject.Subject, state rules.State) error {
	encoded, err := json.Marshal(recordOf(s, state))
	next := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: recordName(s.Target()), ResourceVersion: s.Version, Labels: map[string]string{recordLabel: "true"}},
		Data:       map[string]string{recordKey: string(encoded)},
	}
	over := !state.IsOpen(time.Now(), rs.window) && (state.Window == nil || state.Window.HeldReplicas == 0)
	switch cached := rs.cached(s.Target()); {
	case err != nil, over && s.Version == "":
	case over:
		err = rs.configMaps.Delete(ctx, next.Name, *metav1.NewRVDeletionPrecondition(s.Version))
	case s.Version == "":
		_, err = rs.configMaps.Create(ctx, next, metav1.CreateOptions{FieldManager: updateOptions.FieldManager})
	case cached == nil || cached.ResourceVersion != s.Version || !maps.Equal(cached.Data, next.Data):
		_, err = rs.configMaps.Update(ctx, next, updateOptions)
	}
	return err
}

// List implements Store.
func (rs *Records) List() []autoscalers.Target { return targetsIn(rs.informer, targetOfRecord) }

// Watch implements Store.
func (rs *Records) Watch(changed func(autoscalers.Target)) error {
	return watchTargets(rs.informer, targetOfRecord, changed)
}

func targetOfRecord(obj any) autoscalers.Target {
	return parseRecord(obj.(*corev1.ConfigMap)).subject().Target()
}
