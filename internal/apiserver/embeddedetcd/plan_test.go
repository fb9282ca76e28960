package embeddedetcd

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestWhatAStartingMemberDoes(t *testing.T) {
	const before, now, later = 100, 200, 300
	var (
		none     = standing{Phase: empty}
		member   = standing{Phase: joined, Generation: now, Identity: "id"}
		restored = standing{Phase: sole, Restored: later}

		vacant   = report{Name: "b"}
		stranded = report{Name: "b", HasStore: true, Generation: now}
		electing = report{Name: "b", HasStore: true, Generation: now, ServingSince: now}
		serving  = report{Name: "b", HasStore: true, Generation: now, Quorum: true, ServingSince: now}
	)
	// recorded is a host that relies on the present generation.
	recorded := func(own standing, peers ...report) situation {
		return situation{own: own, first: true, identity: "id", generation: now, peers: peers, waitedForSilent: true}
	}
	for name, c := range map[string]struct {
		situation
		want   action
		reason string
	}{
		"all empty, the first":                       {situation{own: none, first: true, peers: []report{vacant, vacant}}, found, ""},
		"all empty, another":                         {situation{own: none, peers: []report{vacant, vacant}, waitedForSilent: true}, stay, "the first member"},
		"all empty, one not started yet":             {situation{own: none, first: true, silent: []string{"c"}}, stay, "no answer from c"},
		"all empty, one that never starts":           {situation{own: none, first: true, silent: []string{"c"}, waitedForSilent: true}, found, ""},
		"all empty, and a store is recorded":         {recorded(none, vacant, vacant), stay, "--accept-new-store=id"},
		"all empty, and the store is given up":       {situation{own: none, first: true, generation: now, peers: []report{vacant, vacant}}, found, ""},
		"empty, and the others unreachable":          {recorded(none), stay, "identity id"},
		"empty beside a quorum":                      {recorded(none, serving), join, ""},
		"empty beside a quorum, with no record":      {situation{own: none, first: true, peers: []report{serving}}, join, ""},
		"two empty and one whole":                    {recorded(none, vacant, stranded), stay, "take a snapshot there"},
		"two empty and one whole, with no record":    {situation{own: none, first: true, peers: []report{stranded}, waitedForSilent: true}, stay, "no quorum"},
		"empty beside a replaced quorum":             {recorded(none, report{Name: "b", HasStore: true, Generation: before, Quorum: true}), stay, ""},
		"half joined":                                {recorded(standing{Phase: joining, Generation: now}, serving), join, ""},
		"a member":                                   {recorded(member), resume, ""},
		"a founder":                                  {recorded(standing{Phase: founder, Generation: now}, vacant), resume, ""},
		"a founder's, after others have joined":      {recorded(standing{Phase: founder, Generation: now}, serving), join, ""},
		"the same, and they have no quorum":          {recorded(standing{Phase: founder, Generation: now}, stranded), stay, ""},
		"a member, with no record":                   {situation{own: member}, resume, ""},
		"a member that was replaced":                 {recorded(standing{Phase: outdated, Generation: now}, serving), join, ""},
		"a member that was replaced, alone":          {recorded(standing{Phase: outdated, Generation: now}), stay, ""},
		"a member from before a restore":             {recorded(standing{Phase: joined, Generation: before}, serving), join, ""},
		"a member from before a restore, alone":      {recorded(standing{Phase: joined, Generation: before}), stay, ""},
		"a member of another store":                  {recorded(standing{Phase: joined, Generation: before, Identity: "other"}, serving), stay, "a different one"},
		"a single server's store":                    {situation{own: standing{Phase: sole}, identity: "id"}, adopt, ""},
		"the same after it has grown":                {recorded(standing{Phase: sole}, serving), join, ""},
		"the same after it has grown, alone":         {recorded(standing{Phase: sole}), stay, ""},
		"the same after it has grown, no record":     {situation{own: standing{Phase: sole}, peers: []report{stranded}}, stay, ""},
		"a crash before the generation was recorded": {situation{own: standing{Phase: sole, Generation: now}, identity: "id"}, adopt, ""},
		"a crash after the generation was recorded":  {recorded(standing{Phase: sole, Generation: now}), resume, ""},
		"restored": {recorded(restored, stranded), adopt, ""},
		"restored, and the others started sooner":    {recorded(restored, report{Generation: now, Quorum: true, ServingSince: later + 1}), adopt, ""},
		"restored while the others served":           {recorded(restored, serving), join, ""},
		"restored while the others elect a leader":   {recorded(restored, electing, electing), stay, ""},
		"restored beside the last member":            {recorded(restored, vacant, electing), adopt, ""},
		"restored, and the others are silent":        {situation{own: restored, identity: "id", generation: now, silent: []string{"b"}}, stay, "may still be serving"},
		"restored, and another's restore came first": {recorded(standing{Phase: sole, Restored: before}, serving), join, ""},
	} {
		if got := c.next(); got.action != c.want || !strings.Contains(got.reason, c.reason) {
			t.Errorf("%s: %s, since %s; want %s, and a reason with %q", name, got.action, got.reason, c.want, c.reason)
		}
	}
}

func TestNoSituationMakesASecondStore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	flip := func() bool { return random.IntN(2) == 0 }
	for range 20000 {
		s := situation{first: flip(), waitedForSilent: flip(), generation: random.Int64N(4), identity: []string{"", "id"}[random.IntN(2)]}
		s.own = standing{Phase: []phase{empty, sole, founder, joining, joined, outdated}[random.IntN(6)], Generation: random.Int64N(4), Restored: random.Int64N(4)}
		anyStore := s.own.hasStore()
		for range random.IntN(3) {
			peer := report{HasStore: flip()}
			if peer.HasStore {
				anyStore, peer.Generation, peer.Quorum = true, 1+random.Int64N(3), flip()
			}
			s.peers = append(s.peers, peer)
		}
		recorded := s.identity != "" && s.generation != 0
		var wrong bool
		switch next := s.next(); next.action {
		case found:
			wrong = anyStore || s.identity != "" || !s.first
		case adopt:
			wrong = s.own.Phase != sole || (recorded && s.own.Restored < s.generation)
		case resume:
			wrong = !s.own.hasStore() || s.own.Phase == outdated || (recorded && s.own.Generation != s.generation)
		case join:
			wrong = !next.sponsor.Quorum || (recorded && next.sponsor.Generation != s.generation)
		}
		if wrong {
			t.Fatalf("%+v in %+v", s.next(), s)
		}
	}
}

func TestOneMemberDefragmentsAtATime(t *testing.T) {
	well, busy := report{Quorum: true}, report{Quorum: true, Defragmenting: true}
	for name, c := range map[string]struct {
		others     []report
		silent     int
		full, want bool
	}{
		"all are well":             {others: []report{well, well}, want: true},
		"another is at it":         {others: []report{well, busy}},
		"another is at it, full":   {others: []report{well, busy}, full: true},
		"another is out":           {others: []report{well}, silent: 1},
		"another is out, full":     {others: []report{well}, silent: 1, full: true, want: true},
		"another is still joining": {others: []report{well, {}}},
	} {
		if got := mayDefragment(c.others, c.silent, c.full); got != c.want {
			t.Errorf("%s: %t", name, got)
		}
	}
}
