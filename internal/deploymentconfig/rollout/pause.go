package rollout

// hold follows the count while the rollout is paused, and takes it no further.
func (p *planner) hold() {
	progress := &p.newest.Progress
	if progress.Held == nil {
		progress.Held = &Mix{New: p.newest.Replicas}
		for i := range p.last {
			progress.Held.Old += p.Revisions[i].Replicas
		}
	}
	switch held := progress.Held; {
	case progress.Stage == "" || progress.Stage == Pre:
		standby := p.standby()
		if held.Old > 0 && held.New == 0 && !p.Recreate {
			standby = p.lastGood()
		}
		p.shift(p.last, min(p.newest.Replicas, p.Replicas), p.Replicas-p.newest.available(), standby)
	case progress.Stage == Drain || progress.Stage == Mid:
		p.recreate(p.last, 0)
	case held.Old == 0 || progress.Replicas == 0 || p.Recreate:
		p.moveTo(p.last)
	default:
		p.holdMix(*held, progress.Replicas)
	}
}

// holdMix scales a mix that was made for another count. The limits on the surge and on
// availability come before the proportion.
func (p *planner) holdMix(held Mix, madeFor int32) {
	scale := func(n int32) int32 {
		return int32(min((int64(n)*int64(p.Replicas)+int64(madeFor)-1)/int64(madeFor), int64(p.Replicas)))
	}
	surge, unavailable := p.Slack()
	limit, needed := p.Replicas+surge, p.Replicas-unavailable
	availableNew, standby := p.Revisions[p.last].available(), p.lastGood()
	var availableOld, readyOld int32
	for i := range p.last {
		availableOld += p.Revisions[i].available()
		readyOld += min(p.Revisions[i].Ready, p.Revisions[i].Replicas)
	}

	keep := scale(held.Old)
	if standby < 0 {
		keep = min(keep, readyOld)
	}
	want := max(scale(held.New), p.Replicas-keep)
	want = min(want, limit-keep)
	want = max(want, min(availableNew, needed-min(availableOld, keep)))
	keep = min(keep, limit-want)
	keep = max(keep, min(availableOld, needed-min(availableNew, want)))
	p.shift(p.last, min(want, limit-keep), keep, standby)
}
