// Package cutover moves a running workload from a DeploymentConfig to a Deployment, or back.
//
// All that it must remember is in the cluster: a Record on the Deployment, and the references of the
// autoscalers. Each step is decided from that alone, so a run can end anywhere and another go on.
package cutover

import "slices"

// Kind is one of the two workloads.
type Kind string

// The workloads, which have the same name.
const (
	Config     Kind = "DeploymentConfig"
	Deployment Kind = "Deployment"
)

func (k Kind) other() Kind {
	if k == Config {
		return Deployment
	}
	return Config
}

// pace says how the pods move. The zero value starts all new pods before it stops an old one.
type pace struct {
	// Step is the most pods that may run beyond the count.
	Step int32 `json:"step,omitempty"`
	// StopFirst starts no new pod while there is an old one.
	StopFirst bool `json:"stopFirst,omitempty"`
}

// record is a cutover's note on the Deployment. Only Revision and the pace stay once the pods have moved.
type record struct {
	// From had the pods at the start, and To is getting them. They are equal on the way back.
	From Kind `json:"from,omitempty"`
	To   Kind `json:"to,omitempty"`
	// Count is what both workloads together must keep ready. Ready is what From had at the start.
	Count int32 `json:"count,omitempty"`
	Ready int32 `json:"ready,omitempty"`
	// Revision is the config's at the start.
	Revision int64 `json:"revision,omitempty"`
	pace
}

func (r *record) underWay() bool { return r != nil && r.To != "" }

type workload struct {
	replicas int32
	// pods includes those that are terminating, and live does not.
	pods, live, ready int32
}

// held stands in the place of a Kind for an autoscaler that scales neither workload.
const held Kind = ""

type state struct {
	config, deployment workload
	revision           int64
	// record is nil if there is no Deployment.
	record *record
	// scaled has what each autoscaler scales.
	scaled []Kind
}

func (s *state) of(kind Kind) workload {
	if kind == Config {
		return s.config
	}
	return s.deployment
}

func (s *state) allScale(kind Kind) bool {
	return !slices.ContainsFunc(s.scaled, func(scaled Kind) bool { return scaled != kind })
}

// arrived reports whether no pod is left to move.
func (s *state) arrived(to Kind) bool {
	if s.record == nil {
		return to == Config
	}
	source := s.of(to.other())
	return !s.record.underWay() && source.replicas == 0 && source.live == 0
}

type action int

const (
	wait action = iota
	hold
	create
	note
	raise
	lower
	repoint
	remove
	done
)

type step struct {
	action action
	// replicas goes with create, raise and lower, and record with create and note.
	replicas int32
	record   record
}

// next returns the step that brings the pods nearer to a workload.
//
// Autoscalers are held throughout. Both workloads' pods have the same labels, so an HPA on either
// would multiply its ratio by all of them, and it would replay that answer for minutes afterwards.
func next(s *state, to Kind, p pace) step {
	if s.arrived(to) {
		switch {
		case slices.Contains(s.scaled, held), s.record != nil && !s.allScale(to):
			return step{action: repoint}
		case s.record != nil && to == Config:
			return step{action: remove}
		}
		return step{action: done}
	}
	r := recordOf(s, to, p)
	switch {
	case !s.allScale(held):
		return step{action: hold}
	case s.record == nil && p != (pace{}) && s.deployment.pods > 0:
		// Those of a Deployment that was deleted are still leaving.
		return step{action: create, record: r}
	case s.record == nil:
		return step{action: create, replicas: r.room(s.config), record: r}
	case r != *s.record:
		return step{action: note, record: r}
	}
	return r.move(s.of(to.other()), s.of(to))
}

// recordOf follows whoever raises either count. A lower count cannot be told from our own doing.
func recordOf(s *state, to Kind, p pace) record {
	r := record{From: Config, Ready: min(s.config.ready, s.config.replicas), Revision: s.revision}
	if s.record.underWay() {
		r = *s.record
	} else if s.deployment.replicas > 0 {
		r.From, r.Ready = Deployment, min(s.deployment.ready, s.deployment.replicas)
	}
	r.To, r.pace, r.Count = to, p, max(r.Count, s.config.replicas, s.deployment.replicas)
	return r
}

func (r record) move(source, dest workload) step {
	ready, goal, returning := min(dest.ready, dest.replicas), r.Count, r.To == r.From
	if returning {
		// A pod that was broken before must not bar the way back.
		goal = r.Ready
	}
	complete := dest.replicas >= r.Count && ready >= goal
	keep := source.replicas
	switch {
	case complete, r.StopFirst:
		keep = 0
	case r.Step > 0 && ready == dest.replicas, returning:
		keep = min(keep, r.Count-ready)
	}
	// A terminating pod still has its volume, and its part of a quota.
	crowded := r.pace != pace{} && (source.pods > source.replicas || dest.pods > dest.replicas)
	// Ready pods that an earlier step has doomed would be taken for new ones.
	shrinking := dest.live > dest.replicas
	switch {
	case keep < source.replicas:
		return step{action: lower, replicas: keep}
	case dest.replicas < r.room(source) && !crowded && !shrinking:
		return step{action: raise, replicas: r.room(source)}
	case complete && source.live == 0:
		return step{action: note, record: record{Revision: r.Revision, pace: r.pace}}
	}
	return step{action: wait}
}

// room returns the replicas that the destination may have beside the source's.
func (r record) room(source workload) int32 {
	switch {
	case r.StopFirst && source.replicas+source.pods > 0:
		return 0
	case r.Step > 0 && r.Step < source.replicas:
		return r.Count - source.replicas + r.Step
	}
	return r.Count
}

// rehearse returns the steps that are left, if every pod starts and stops as it is told.
func rehearse(s state, to Kind, p pace) (steps []step) {
	for {
		for _, w := range []*workload{&s.config, &s.deployment} {
			w.pods, w.live, w.ready = w.replicas, w.replicas, w.replicas
		}
		step := next(&s, to, p)
		if step.action == done || step.action == wait {
			return steps
		}
		s.apply(step, to)
		steps = append(steps, step)
	}
}

// apply does to a state what a step does to the cluster.
func (s *state) apply(step step, to Kind) {
	source, dest := &s.config, &s.deployment
	if to == Config {
		source, dest = dest, source
	}
	switch step.action {
	case hold:
		s.scaled = slices.Repeat([]Kind{held}, len(s.scaled))
	case repoint:
		s.scaled = slices.Repeat([]Kind{to}, len(s.scaled))
	case create:
		s.record, dest.replicas = &step.record, step.replicas
	case note:
		s.record = &step.record
	case raise:
		dest.replicas = step.replicas
	case lower:
		source.replicas = step.replicas
	case remove:
		s.record = nil
	}
}
