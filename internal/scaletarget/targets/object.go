package targets

import (
	"encoding/json"
	"fmt"
	"sync"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
)

// object is one version of an object of a watched kind. It is kept as JSON, which takes a fraction
// of the memory of the decoded maps, and is decoded once for each ScaleTarget that reads it.
type object struct {
	// ObjectMeta holds the name, the UID and the version alone.
	metav1.ObjectMeta
	encoded []byte
	// claims are the server's own entries of the managed fields.
	claims []metav1.ManagedFieldsEntry

	mu sync.Mutex
	// evaluations are by the name of the ScaleTarget, and go when the next version comes.
	evaluations map[string]*evaluation
}

func (o *object) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject shares what never changes.
func (o *object) DeepCopyObject() runtime.Object {
	return &object{ObjectMeta: o.ObjectMeta, encoded: o.encoded, claims: o.claims}
}

// evaluation is what one mapping made of one version of a target.
type evaluation struct {
	mapping   *mapping.Mapping
	component string
	claims    []metav1.ManagedFieldsEntry

	// own is the target's own Scale, if the mapping uses it.
	own     *autoscalingv1.Scale
	reading *mapping.Reading
	err     error
	// uid and version identify what was read.
	uid, version string
}

func asObject(obj any) (*object, error) {
	switch obj := obj.(type) {
	case *object:
		return obj, nil
	case *unstructured.Unstructured:
		return newObject(obj, trim(obj))
	}
	return nil, fmt.Errorf("cannot keep a %T", obj)
}

func newObject(trimmed *unstructured.Unstructured, claims []metav1.ManagedFieldsEntry) (*object, error) {
	encoded, err := json.Marshal(trimmed.Object)
	if err != nil {
		return nil, err
	}
	return &object{
		ObjectMeta: metav1.ObjectMeta{Namespace: trimmed.GetNamespace(), Name: trimmed.GetName(), UID: trimmed.GetUID(), ResourceVersion: trimmed.GetResourceVersion()},
		encoded:    encoded, claims: claims,
	}, nil
}

// trim drops two copies of the spec that are of no use to a mapping, and returns the server's claims.
func trim(obj *unstructured.Unstructured) (claims []metav1.ManagedFieldsEntry) {
	// GetManagedFields would also convert the entry that owns a whole pod template.
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "managedFields")
	entries, _ := field.([]any)
	for _, entry := range entries {
		entry, _ := entry.(map[string]any)
		if manager, _ := entry["manager"].(string); isOwn(manager) {
			fields, _ := json.Marshal(entry["fieldsV1"]) // It has come from JSON.
			claims = append(claims, metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(string(fields))})
		}
	}
	obj.SetManagedFields(nil)
	unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	return claims
}

func (o *object) decode() (*unstructured.Unstructured, error) {
	decoded := &unstructured.Unstructured{}
	return decoded, utiljson.Unmarshal(o.encoded, &decoded.Object)
}

func (o *object) recall(b *binding) *evaluation {
	o.mu.Lock()
	defer o.mu.Unlock()
	if e := o.evaluations[b.target.Name]; e != nil && e.mapping == b.mapping && e.component == b.target.Spec.Component {
		return e
	}
	return nil
}

func (o *object) remember(b *binding, e *evaluation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.evaluations == nil {
		o.evaluations = map[string]*evaluation{}
	}
	o.evaluations[b.target.Name] = e
}
