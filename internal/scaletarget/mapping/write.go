package mapping

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"scalebridge.dev/scalebridge/internal/kube/webhook"
)

// alsoSet is a field that is written together with the count.
type alsoSet struct {
	path  path
	value *expression
}

// companion is an alsoSet in one version of one object.
type companion struct {
	*Location
	gives     *expression
	variables map[string]any
}

// Patch returns a JSON patch that sets the count and the fields of alsoSet, and changes nothing else.
// It fails unless the object, the chosen entries of its lists and those fields are still as they were read.
func (l *Location) Patch(replicas int32) ([]byte, error) {
	return PatchTogether(Count{l, replicas})
}

// PatchIfUnchanged is like Patch, but the patch fails after any change of the object. It suits a
// reading that came from a cache.
func (l *Location) PatchIfUnchanged(replicas int32) ([]byte, error) {
	return patch([]webhook.Operation{webhook.Test("/metadata/resourceVersion", l.resourceVersion)}, Count{l, replicas})
}

// Count is a count, and where to write it.
type Count struct {
	At       *Location
	Replicas int32
}

// PatchTogether is like Patch, for several counts of one object.
func PatchTogether(counts ...Count) ([]byte, error) { return patch(nil, counts...) }

func patch(tests []webhook.Operation, counts ...Count) ([]byte, error) {
	var writes []webhook.Operation
	created := sets.New[string]()
	for _, count := range counts {
		l := count.At
		if l.uid != "" {
			tests = append(tests, webhook.Test("/metadata/uid", l.uid))
		}
		tests = append(tests, l.tests()...)
		for _, c := range l.companions {
			tests = append(tests, c.tests()...)
		}
		more, err := l.writes(count.Replicas, created)
		if err != nil {
			return nil, err
		}
		writes = append(writes, more...)
	}
	return json.Marshal(slices.Concat(tests, writes))
}

func (l *Location) tests() []webhook.Operation {
	// To Kubernetes, a test for null is a test for absence.
	return append(slices.Clone(l.entries), webhook.Test(l.pointer, l.value))
}

// Writes returns the steps of a JSON patch that set the count, and then the fields of alsoSet.
func (l *Location) Writes(replicas int32) ([]webhook.Operation, error) {
	return l.writes(replicas, sets.New[string]())
}

func (l *Location) writes(replicas int32, created sets.Set[string]) ([]webhook.Operation, error) {
	writes := []webhook.Operation{l.write(replicas, created)}
	for _, c := range l.companions {
		value, err := c.gives.scalar(withReplicas(c.variables, int64(replicas)))
		if err != nil {
			return nil, err
		}
		writes = append(writes, c.write(value, created))
	}
	return writes, nil
}

// write creates those absent parents that no earlier step has created.
func (l *Location) write(value any, created sets.Set[string]) webhook.Operation {
	step, absent := webhook.Operation{Op: "add", Path: l.pointer, Value: value}, l.absent
	for len(absent) > 0 && created.Has(step.Path) {
		step.Path, absent = step.Path+pointerTo(absent[0]), absent[1:]
	}
	if l.replace && step.Path == l.pointer {
		step.Op = "replace"
	}
	for i, name := range slices.Backward(absent) {
		step.Value = map[string]any{name: step.Value}
		created.Insert(step.Path + pointerTo(absent[:i]...))
	}
	return step
}

func (e *expression) scalar(variables map[string]any) (any, error) {
	value, err := e.evaluate(variables)
	if err != nil {
		return nil, err
	}
	if value != nil {
		switch native := value.Value().(type) {
		case int64, string, bool:
			return native, nil
		}
	}
	return nil, fmt.Errorf("%s must give an int, a string or a bool", e.field)
}
