package keepcount

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
)

const (
	entryLabel = "scalebridge.dev/kept-count"
	entryKey   = "entry.json"
	byWorkload = "workload"
)

// entry points at a record whose count may yet be given back.
type entry struct {
	workload
	Path  string        `json:"path"`
	Time  metav1.Time   `json:"time"`
	Until traces.Ending `json:"until"`
	// ScaleTarget and ScaledObject name what the count's HPA targeted, and belonged to.
	ScaleTarget  string `json:"scaleTarget,omitempty"`
	ScaledObject string `json:"scaledObject,omitempty"`

	stored *corev1.ConfigMap
}

func (e entry) name() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s/%s", e.target().QueueKey(), e.Path))
	return fmt.Sprintf("scalebridge-kept-%x", digest[:16])
}

// entryIn is false for a ConfigMap that someone has spoilt.
func entryIn(obj any) (e entry, ok bool) {
	e.stored, ok = obj.(*corev1.ConfigMap)
	return e, ok && json.Unmarshal([]byte(e.stored.Data[entryKey]), &e) == nil
}

// ledger has each entry in a ConfigMap of the server's namespace. The server does not watch workloads,
// so this is how it finds their records after a restart, and how its other replicas do.
type ledger struct {
	namespace  string
	configMaps corev1client.ConfigMapInterface
	informer   cache.SharedIndexInformer
}

func newLedger(host kubernetes.Interface, namespace string, queue func(cache.ObjectName)) (*ledger, error) {
	indexers := cache.Indexers{byWorkload: func(obj any) ([]string, error) {
		if e, ok := entryIn(obj); ok {
			return []string{e.target().QueueKey().String()}, nil
		}
		return nil, nil
	}}
	l := &ledger{
		namespace: namespace, configMaps: host.CoreV1().ConfigMaps(namespace),
		informer: coreinformers.NewFilteredConfigMapInformer(host, namespace, 0, indexers, func(options *metav1.ListOptions) { options.LabelSelector = entryLabel }),
	}
	changed := func(obj any) {
		if e, ok := entryIn(obj); ok {
			queue(e.target().QueueKey())
		}
	}
	_, err := l.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, obj any) { changed(obj) }})
	return l, err
}

func (l *ledger) about(key cache.ObjectName) (entries []entry) {
	objects, _ := l.informer.GetIndexer().ByIndex(byWorkload, key.String()) // The only error is an unknown index.
	for _, obj := range objects {
		e, _ := entryIn(obj)
		entries = append(entries, e)
	}
	return entries
}

func (l *ledger) open(ctx context.Context, e entry) error {
	value, err := json.Marshal(e)
	if err != nil {
		return err
	}
	wanted := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: e.name(), Labels: map[string]string{entryLabel: "true"}},
		Data:       map[string]string{entryKey: string(value)},
	}
	obj, exists, _ := l.informer.GetStore().Get(wanted) // A cache cannot fail.
	if exists && obj.(*corev1.ConfigMap).Data[entryKey] == string(value) {
		return nil
	}
	if _, err = l.configMaps.Create(ctx, wanted, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		_, err = l.configMaps.Update(ctx, wanted, metav1.UpdateOptions{})
	}
	return err
}

// close conflicts if the entry has been renewed since it was read.
func (l *ledger) close(ctx context.Context, e entry) error {
	err := l.configMaps.Delete(ctx, e.stored.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &e.stored.ResourceVersion}})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
