package rollout

import "slices"

// only gives one revision all the pods.
func (p *planner) only(target int, replicas int32) {
	for i := range p.step.Revisions {
		p.step.Revisions[i].Replicas = 0
	}
	p.step.Revisions[target].Replicas = replicas
}

func (p *planner) othersGone(target int) bool {
	for i := range p.Revisions {
		lingers := p.Recreate && p.Revisions[i].Lingering
		if gone := p.Revisions[i].idle() && !lingers; i != target && !gone {
			return false
		}
	}
	return true
}

// moveTo takes one step towards target having all the pods.
func (p *planner) moveTo(target int) {
	switch {
	case p.othersGone(target):
		p.only(target, p.Replicas)
	case p.Recreate:
		p.recreate(target, p.Replicas)
	default:
		_, unavailable := p.Slack()
		p.shift(target, p.Replicas, p.Replicas-unavailable-p.Revisions[target].available(), p.standby())
	}
}

// recreate removes the pods of all other revisions, and meanwhile gives target no more than it has.
func (p *planner) recreate(target int, atMost int32) {
	p.only(target, min(atMost, p.Revisions[target].Replicas))
}

// keepOld has the old revisions follow the count while the newest may not start pods.
func (p *planner) keepOld() {
	newest := &p.Revisions[p.last]
	p.shift(p.last, min(newest.Replicas, p.Replicas), p.Replicas-newest.available(), p.standby())
}

// standby indexes the old revision that takes up an increase in the middle of a rollout, or is -1.
// One that has no pods is not brought back: it may have been stopped for the sake of the new one.
func (p *planner) standby() int {
	if i := p.lastGood(); i >= 0 && p.Revisions[i].Replicas > 0 {
		return i
	}
	return -1
}

func (p *planner) lastGood() int {
	if i := lastIndex(p.Revisions, isComplete); i >= 0 && !p.Test && p.Revisions[i].Healthy {
		return i
	}
	return -1
}

// shift moves target towards want pods and the others towards keep pods in all; of the others
// only standby can grow. Growth never counts on a decrease of the same step, so the limit on the
// surge holds in whatever order the sizes are written.
func (p *planner) shift(target int, want, keep int32, standby int) {
	surge, _ := p.Slack()
	room := int64(p.Replicas + surge)
	for i := range p.Revisions {
		if !p.Revisions[i].settled() {
			return
		}
		room -= int64(p.Revisions[i].Replicas)
	}
	kept := p.shrinkOthers(target, max(keep, 0))
	sized := &p.step.Revisions[target]
	sized.Replicas = min(sized.Replicas, want, p.Replicas+surge-kept)

	grow := func(r *Revision, by int32) {
		granted := max(min(int64(by), room), 0)
		r.Replicas += int32(granted)
		room -= granted
	}
	if standby >= 0 && standby != target {
		grow(&p.step.Revisions[standby], keep-kept)
	}
	grow(sized, want-sized.Replicas)
}

// shrinkOthers leaves the revisions other than target at most keep pods, and returns how many that
// is. A ReplicationController removes its unready pods first, so a count chooses the pods too.
func (p *planner) shrinkOthers(target int, keep int32) int32 {
	var order []int
	for i := range slices.Backward(p.Revisions) {
		if i != target {
			order = append(order, i)
			p.step.Revisions[i].Replicas = 0
		}
	}
	var kept int32
	for _, worthKeeping := range []func(*Revision) int32{
		func(r *Revision) int32 { return onlyIf(r.Healthy, r.Available) },
		func(r *Revision) int32 { return r.Available },
		func(r *Revision) int32 { return r.Ready },
		// The unready pods of a revision that was never healthy are not on this list.
		func(r *Revision) int32 { return onlyIf(r.Healthy, r.Replicas) },
	} {
		for _, i := range order {
			now, next := &p.Revisions[i], &p.step.Revisions[i]
			more := max(min(min(worthKeeping(now), now.Replicas)-next.Replicas, keep-kept), 0)
			next.Replicas += more
			kept += more
		}
	}
	return kept
}

func onlyIf(condition bool, n int32) int32 {
	if condition {
		return n
	}
	return 0
}
