// Package selectors finds the one label selector that matches what several match together.
package selectors

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Whether a union is exact is as hard as satisfiability, so the search is cut off. The selectors
// of 100 ordinary workloads need a few hundred steps.
const searchSteps = 20000

var errInexact = errors.New("every selector that matches them all can match other pods too")

// Union returns the selector that matches a set of labels exactly if one of selectors does, or an
// error if there is none. The result is never empty, and uses only operators that the
// HorizontalPodAutoscaler's client accepts.
func Union(selectors []labels.Selector) (labels.Selector, error) {
	var boxes []box
	keys := sets.New[string]()
	for _, selector := range selectors {
		b, err := boxOf(selector)
		if err != nil {
			return nil, err
		}
		if !b.empty() {
			boxes = append(boxes, b)
			keys.Insert(slices.Collect(maps.Keys(b))...)
		}
	}
	if len(boxes) == 0 {
		return nil, errors.New("no pod can match them")
	}

	// Any selector that matches all the boxes contains their hull, so that is the only candidate.
	hull := box{}
	union := labels.NewSelector()
	for key := range keys {
		var allowed values
		for _, b := range boxes {
			allowed = allowed.or(b.at(key))
		}
		requirements, err := allowed.requirements(key)
		if err != nil {
			return nil, err
		}
		hull[key], union = allowed, union.Add(requirements...)
	}
	if s := (search{hull: hull, steps: searchSteps}); union.Empty() || !s.covered(sets.List(keys), boxes) {
		return nil, errInexact
	}
	return union, nil
}

// box is a selector as the values that it allows for each key that it mentions.
type box map[string]values

func boxOf(selector labels.Selector) (box, error) {
	requirements, _ := selector.Requirements()
	b := box{}
	for _, r := range requirements {
		allowed, ok := valuesOf(r)
		if !ok {
			return nil, fmt.Errorf("the HorizontalPodAutoscaler cannot read the comparison %q", r.String())
		}
		b[r.Key()] = b.at(r.Key()).and(allowed)
	}
	return b, nil
}

func (b box) at(key string) values {
	if allowed, ok := b[key]; ok {
		return allowed
	}
	return values{allBut: true}
}

func (b box) empty() bool {
	for _, allowed := range b {
		if allowed.empty() {
			return true
		}
	}
	return false
}

type search struct {
	hull  box
	steps int
}

// covered reports whether, on the given keys, every point of the hull is in one of the boxes.
func (s *search) covered(keys []string, boxes []box) bool {
	if s.steps--; s.steps < 0 || len(boxes) == 0 {
		return false
	}
	if len(keys) == 0 {
		return true
	}
	key := keys[0]
	cases := sets.New(unmentioned).Union(s.hull[key].listed)
	for _, b := range boxes {
		cases.Insert(b.at(key).listed.UnsortedList()...)
	}
	// A value that every box allows is covered if any other value is, so it is tried only if
	// there is no other. That keeps what the selectors have in common from multiplying the work.
	narrowed := false
	for value := range cases {
		if !s.hull[key].has(value) {
			continue
		}
		if left := slices.DeleteFunc(slices.Clone(boxes), func(b box) bool { return !b.at(key).has(value) }); len(left) < len(boxes) {
			narrowed = true
			if !s.covered(keys[1:], left) {
				return false
			}
		}
	}
	return narrowed || s.covered(keys[1:], boxes)
}
