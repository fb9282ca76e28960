package keepcount

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/kube/webhook"
)

// A Field says where the objects of a kind have a count.
type Field interface {
	// Locate fails if the object lacks the entry of a list that would hold the count.
	Locate(object *unstructured.Unstructured) (Place, error)
	// String returns a path for Config.FieldAt. It is the same for Fields that lead to the same place.
	String() string
	// Steps lead to the count in the kind's schema. The step into a list has any name.
	Steps() []string
}

// A Place is where one version of one object has its count.
type Place interface {
	Count() (count int32, present bool)
	// Fields are the names that lead to the count, or to its list if it is InList.
	Fields() []string
	InList() bool
	IsManagedAs(object *unstructured.Unstructured, path fieldpath.Path) bool
	Writes(count int32) ([]webhook.Operation, error)
}
