package selectors

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Neither is a valid label value.
const (
	// absent is the value of a label that a pod lacks.
	absent = "(absent)"
	// unmentioned stands for all the values that no selector names.
	unmentioned = "(unmentioned)"
)

// values is a set of values of one label: those listed, or all but those.
type values struct {
	allBut bool
	listed sets.Set[string]
}

func valuesOf(r labels.Requirement) (values, bool) {
	switch r.Operator() {
	case selection.Equals, selection.DoubleEquals, selection.In:
		return values{listed: sets.New(r.ValuesUnsorted()...)}, true
	case selection.NotEquals, selection.NotIn:
		return values{allBut: true, listed: sets.New(r.ValuesUnsorted()...)}, true
	case selection.DoesNotExist:
		return values{listed: sets.New(absent)}, true
	case selection.Exists:
		return values{allBut: true, listed: sets.New(absent)}, true
	default:
		return values{}, false
	}
}

func (v values) has(value string) bool { return v.listed.Has(value) != v.allBut }

func (v values) empty() bool { return !v.allBut && len(v.listed) == 0 }

func (v values) not() values { return values{allBut: !v.allBut, listed: v.listed} }

func (v values) or(w values) values { return v.not().and(w.not()).not() }

func (v values) and(w values) values {
	both := values{allBut: v.allBut && w.allBut, listed: sets.New[string]()}
	for value := range v.listed.Union(w.listed) {
		if (v.has(value) && w.has(value)) != both.allBut {
			both.listed.Insert(value)
		}
	}
	return both
}

// requirements spells the set as a part of a selector.
func (v values) requirements(key string) ([]labels.Requirement, error) {
	named := sets.List(v.listed.Clone().Delete(absent))
	presence, membership := selection.DoesNotExist, selection.In
	switch {
	case v.allBut:
		presence, membership = selection.Exists, selection.NotIn
	case len(named) > 0 && v.listed.Has(absent):
		// No selector says "this value, or no such label".
		return nil, errInexact
	case len(named) == 1:
		membership = selection.Equals
	}

	var requirements []labels.Requirement
	if v.listed.Has(absent) {
		r, err := labels.NewRequirement(key, presence, nil)
		if err != nil {
			return nil, err
		}
		requirements = append(requirements, *r)
	}
	if len(named) > 0 {
		r, err := labels.NewRequirement(key, membership, named)
		if err != nil {
			return nil, err
		}
		requirements = append(requirements, *r)
	}
	return requirements, nil
}
