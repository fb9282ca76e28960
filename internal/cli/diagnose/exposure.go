package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Exposure is what a stalled rollout or an apply would do to one HPA's count, at the present load.
// Its JSON form is the output of report. What is not known is nil, and Unknown says why.
type Exposure struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Target    string `json:"target"`
	Replicas  *int32 `json:"replicas"`
	// Unguarded and Guarded are the counts at which a stalled rollout would stop.
	Unguarded *int32 `json:"unguarded"`
	Guarded   *int32 `json:"guarded"`
	// ExtraReplicas are those that only the unguarded count has. ExtraCPU and ExtraMemory are their requests.
	ExtraReplicas *int32             `json:"extraReplicas"`
	ExtraCPU      *resource.Quantity `json:"extraCPU"`
	ExtraMemory   *resource.Quantity `json:"extraMemory"`
	AppliesReset  *bool              `json:"appliesReset"`
	// Protected is whether the guard is at work. Protection says by what, or why not.
	Protected  *bool  `json:"protected"`
	Protection string `json:"protection,omitempty"`
	// Protections has the guard again, and each of the others.
	Protections []Protection `json:"protections"`
	Unknown     []string     `json:"unknown,omitempty"`
}

// Expose foresees a stalled rollout and an apply.
func Expose(facts *Facts) Exposure {
	j := walk(facts)
	e := Exposure{Namespace: j.report.Namespace, Name: j.report.Name, Target: j.report.Target, Replicas: j.report.Replicas}
	for _, err := range []error{j.exposeToStall(&e), j.exposeToApplies(&e), j.exposeProtections(&e)} {
		if err != nil && !slices.Contains(e.Unknown, err.Error()) {
			e.Unknown = append(e.Unknown, err.Error())
		}
	}
	return e
}

// obstacle says why the walk did not come to the HPA's arithmetic, or why the HPA does not act on it.
func (j *judge) obstacle() error {
	if j.report.Status == Broken {
		finding := j.report.Findings()[0]
		return fmt.Errorf("%s: %s", finding.Code, finding.Cause)
	}
	if slices.ContainsFunc(j.report.Links, func(link Link) bool { return link.Name == "arithmetic" }) {
		return nil
	}
	// The walk ended at the link before the writers, or at the last.
	links := slices.DeleteFunc(slices.Clone(j.report.Links), func(link Link) bool { return link.Name == "writers" })
	return errors.New(strings.Join(links[len(links)-1].Facts, "; "))
}

func (j *judge) exposeToStall(e *Exposure) error {
	if err := j.obstacle(); err != nil {
		return err
	}
	if i := slices.IndexFunc(j.proposals, func(p rules.Proposal) bool { return !isKnown(p) }); i >= 0 {
		return errors.New(j.proposals[i].String())
	}
	if j.miscounted {
		return errors.New("its selector matches more than one pod for each replica")
	}
	guarded, guardedErr := j.stall(scalebridgev1.RolloutGuardEnabled)
	if guardedErr == nil {
		e.Guarded = &guarded
	}
	unguarded, err := j.stall(scalebridgev1.RolloutGuardDisabled)
	if err == nil {
		e.Unguarded = &unguarded
	}
	if err = cmp.Or(err, guardedErr); err != nil {
		return err
	}
	extra := max(unguarded-guarded, 0)
	requests := func(name corev1.ResourceName) *resource.Quantity {
		total := resourcehelper.PodRequests(j.typicalPods()[0], resourcehelper.PodResourcesOptions{})[name]
		if total.IsZero() && extra > 0 {
			err = fmt.Errorf("its pods request no %s", name)
			return nil
		}
		total.Mul(int64(extra))
		return &total
	}
	e.ExtraReplicas, e.ExtraCPU, e.ExtraMemory = &extra, requests(corev1.ResourceCPU), requests(corev1.ResourceMemory)
	return err
}

func (j *judge) exposeToApplies(e *Exposure) error {
	if j.Workload == nil || j.Scale == nil {
		return cmp.Or(j.TargetErr, j.obstacle(), errors.New("the workload could not be read"))
	}
	kept, err := j.keepCountProtection()
	if err != nil {
		return err
	}
	if *kept.Works {
		e.AppliesReset = new(false)
	} else if e.AppliesReset = j.appliesReset(); e.AppliesReset == nil {
		return errors.New("the cluster has no record of whether its manifest has a count")
	}
	return nil
}

// Totals add up what is known of several exposures, and count what is not.
type Totals struct {
	HPAs int `json:"hpas"`
	// Inflating counts the HPAs that have extra replicas, and Unprotected those of them that are not known to be protected.
	Inflating   int `json:"inflating"`
	Unprotected int `json:"unprotected"`
	// A sum is nil if it would be 0 only for want of knowing.
	ExtraReplicas *int64             `json:"extraReplicas"`
	ExtraCPU      *resource.Quantity `json:"extraCPU"`
	ExtraMemory   *resource.Quantity `json:"extraMemory"`
	AppliesReset  int                `json:"appliesReset"`
	// Unknown counts the HPAs of which a figure is lacking, and so is left out of the others.
	Unknown int `json:"unknown"`
}

// Rank sorts exposures, the worst first, and adds them up.
func Rank(all []Exposure) Totals {
	// What is not known comes after known harm, and before what is known to be safe.
	class := func(e Exposure) int {
		safe := ptr.Deref(e.Protected, false)
		return slices.Index([]bool{!safe && ptr.Deref(e.ExtraReplicas, 0) > 0, ptr.Deref(e.AppliesReset, false), !safe && e.ExtraReplicas == nil, true}, true)
	}
	slices.SortStableFunc(all, func(a, b Exposure) int {
		return cmp.Or(class(a)-class(b), cmp.Compare(ptr.Deref(b.ExtraReplicas, 0), ptr.Deref(a.ExtraReplicas, 0)),
			new(ptr.Deref(b.ExtraMemory, resource.Quantity{})).Cmp(ptr.Deref(a.ExtraMemory, resource.Quantity{})), len(b.Unknown)-len(a.Unknown))
	})
	totals := Totals{HPAs: len(all), ExtraReplicas: new(int64(0))}
	totals.ExtraCPU = sum(all, func(e Exposure) *resource.Quantity { return e.ExtraCPU })
	totals.ExtraMemory = sum(all, func(e Exposure) *resource.Quantity { return e.ExtraMemory })
	for _, e := range all {
		*totals.ExtraReplicas += int64(ptr.Deref(e.ExtraReplicas, 0))
		if ptr.Deref(e.ExtraReplicas, 0) > 0 {
			totals.Inflating++
		}
		if class(e) == 0 {
			totals.Unprotected++
		}
		if ptr.Deref(e.AppliesReset, false) {
			totals.AppliesReset++
		}
		if len(e.Unknown) > 0 {
			totals.Unknown++
		}
	}
	if totals.Inflating == 0 && slices.ContainsFunc(all, func(e Exposure) bool { return e.ExtraReplicas == nil }) {
		totals.ExtraReplicas = nil
	}
	return totals
}

func sum(all []Exposure, part func(Exposure) *resource.Quantity) *resource.Quantity {
	var total resource.Quantity
	for _, e := range all {
		total.Add(ptr.Deref(part(e), resource.Quantity{}))
	}
	if total.IsZero() && slices.ContainsFunc(all, func(e Exposure) bool { return part(e) == nil }) {
		return nil
	}
	return &total
}
