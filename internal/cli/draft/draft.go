// Package draft guesses a ScaleProfile from one object of a kind. It does no I/O, and knows no kind by name.
package draft

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const maxAlternatives = 8

// Workload is what a cluster says about one object.
type Workload struct {
	Object *unstructured.Unstructured
	// Resource is the plural of its kind.
	Resource string
	// Schema is that of its version. It is empty if there is none to be read.
	Schema apiextensionsv1.JSONSchemaProps
	// Scale has the paths that its CRD declares, if it does.
	Scale *apiextensionsv1.CustomResourceSubresourceScale
	// Pods are the labels of the live pods that it owns, and Others those of the rest in its namespace.
	Pods, Others []labels.Set
}

// Draft is a guess.
type Draft struct {
	Mapping scalebridgev1.Mapping
	// Components are those that the object has. Without any, it holds one empty name.
	Components []string
	// Alternatives are other paths that may be the count, the likeliest first.
	Alternatives []string

	workload Workload
	// selectorBasis says where the selector comes from.
	selectorBasis string
	// declared is set if the count is the one of the CRD's own Scale.
	declared bool
}

// member is a count with the pods that seem to be its own.
type member struct {
	count
	component string
	pods      []labels.Set
	// telling are the keys of the labels by which the pods were told from the object's others.
	telling []string
}

// candidate is a path, with all the counts that it leads to.
type candidate struct {
	path string
	// at is the step that holds the component. It is 0 if none does.
	at      int
	members []member
	score   float64
}

// Guess drafts a mapping for the likeliest count or, if path is not empty, for that one.
func Guess(w Workload, path string) (*Draft, error) {
	d := &Draft{selectorBasis: "Guessed from the labels of the pods that it owns"}
	if len(w.Pods) == 0 {
		d.selectorBasis = "Guessed from the pods that have its name in a label, since it owns none"
		w.Pods, w.Others = w.namesakes()
	}
	d.workload = w

	all := w.candidates()
	likely := slices.DeleteFunc(slices.Clone(all), func(c candidate) bool {
		// The path of one entry says nothing that the path of them all does not.
		oneEntry := c.at == 0 && slices.ContainsFunc(c.members[0].steps, func(s step) bool { return s.chosen })
		return c.score == 0 || oneEntry
	})
	declared, isDeclared := w.declaredCount()
	if isDeclared {
		// Where the object and the schema lack the field, no other rule finds it.
		all, likely = append(all, declared), slices.DeleteFunc(likely, func(c candidate) bool { return c.path == declared.path })
		likely = append([]candidate{declared}, likely...)
	}
	if path == "" && len(likely) > 0 {
		path = likely[0].path
	}
	i := slices.IndexFunc(all, func(c candidate) bool { return c.path == path })
	for _, c := range likely {
		if len(d.Alternatives) < maxAlternatives && c.path != path {
			d.Alternatives = append(d.Alternatives, c.path)
		}
	}
	switch {
	case i >= 0:
		if d.fill(all[i]); isDeclared && path == declared.path {
			d.fillDeclared(declared.members[0])
		}
		return d, nil
	case path == "":
		return nil, errors.New("no field under .spec looks like a count; set the count in the object, and name it with --replicas-path")
	}
	return nil, fmt.Errorf("--replicas-path %s leads to no whole number in it; the likely counts are: %s", path, cmp.Or(strings.Join(d.Alternatives, ", "), "none"))
}

// namesakes serves operators that set no owner references.
func (w *Workload) namesakes() (named, others []labels.Set) {
	for _, pod := range w.Others {
		list := &others
		for _, value := range pod {
			if value == w.Object.GetName() {
				list = &named
			}
		}
		*list = append(*list, pod)
	}
	return named, others
}

// candidates returns the path of each count, and those that several share, the likeliest first.
func (w *Workload) candidates() (all []candidate) {
	places := map[string]int{}
	for _, c := range findCounts([]step{{name: "spec", exists: true}}, w.Object.Object["spec"], w.Schema.Properties["spec"]) {
		m := member{count: c}
		m.pods, m.telling = w.podsOf(c)
		all = append(all, candidate{path: pathOf(c.steps, -1), members: []member{m}})
		for at := 1; at < len(c.steps); at++ {
			isCountField := at == len(c.steps)-1 && !c.steps[at].chosen
			if m.component = c.steps[at].name; m.component == "" || isCountField {
				continue
			}
			path := pathOf(c.steps, at)
			if _, known := places[path]; !known {
				places[path], all = len(all), append(all, candidate{path: path, at: at})
			}
			all[places[path]].members = append(all[places[path]].members, m)
		}
	}
	for i := range all {
		all[i].score = all[i].rate()
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	return all
}

// rate returns 0 for what is no likely count.
func (c *candidate) rate() (score float64) {
	for _, m := range c.members {
		score = max(score, m.rate())
	}
	if c.at == 0 || score == 0 {
		return score
	}
	// Fields of one shape are components only if the pods, where there are any, tell them apart.
	told := len(c.told())
	podsAlike := told < 2 && slices.ContainsFunc(c.members, func(m member) bool { return len(m.pods) > 0 })
	if distinct := len(c.existing()) >= 2 && !podsAlike; !distinct && !c.members[0].steps[c.at].chosen {
		return 0
	}
	return score + 0.1 + float64(min(told, 3))/2
}

func (m member) rate() float64 {
	name, set := likeness(m.last().name), m.last().exists
	agrees := m.value > 0 && int64(len(m.pods)) == m.value
	if name == 0 && !agrees {
		return 0
	}
	// The constant keeps a deep field above 0.
	return 1 + name + float64(3*btoi(set)+3*btoi(agrees)+btoi(len(m.telling) > 0)) - min(float64(len(m.steps))/8, 1)
}

func (c *candidate) existing() []member {
	return slices.DeleteFunc(slices.Clone(c.members), func(m member) bool { return c.at > 0 && !m.steps[c.at].exists })
}

// told returns the members that have pods which no other member has been given.
func (c *candidate) told() (told []member) {
	for _, m := range c.existing() {
		if len(m.telling) > 0 && !slices.ContainsFunc(told, func(other member) bool { return labels.Equals(other.pods[0], m.pods[0]) }) {
			told = append(told, m)
		}
	}
	return told
}

func (d *Draft) fill(c candidate) {
	d.Mapping.ReplicasPath = c.path
	existing := c.existing()
	for _, m := range existing {
		d.Components = append(d.Components, m.component)
		if !m.last().exists {
			d.Mapping.DefaultReplicas = strconv.Itoa(max(len(m.pods)*btoi(len(m.telling) > 0 || c.at == 0), 1))
		}
	}
	if c.at > 0 {
		d.Mapping.Components = c.components()
	}

	witnesses := c.told()
	if len(witnesses) == 0 {
		witnesses = slices.DeleteFunc(existing, func(m member) bool { return len(m.pods) == 0 })
	}
	if len(witnesses) > 0 {
		d.Mapping.Selector, d.Mapping.RevisionLabels = d.workload.selectorOf(witnesses), revisionLabelsOf(witnesses[0])
	}
	if d.Mapping.Selector == "" {
		d.Mapping.Selector = `{"app.kubernetes.io/instance": self.metadata.name}`
		d.selectorBasis = "Guessed from convention alone, since no pod has labels to go by. Draft it again while pods run"
	}
}

func (c *candidate) components() string {
	steps := c.members[0].steps
	parent := expressionOf(steps[:c.at])
	switch s := steps[c.at]; {
	case s.key != "":
		return fmt.Sprintf("%s.map(e, e%s)", parent, celField(s.key))
	case s.chosen:
		return parent + ".map(name, name)"
	}
	var names []string
	for _, m := range c.members {
		names = append(names, strconv.Quote(m.component))
	}
	return fmt.Sprintf("[%s].filter(name, name in %s)", strings.Join(names, ", "), parent)
}
