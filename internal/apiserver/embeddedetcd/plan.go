package embeddedetcd

import (
	"fmt"
	"slices"
	"strings"
)

// An action is what a starting member does next.
type action string

const (
	// resume starts etcd on a member's directory.
	resume action = "resume"
	// found makes a new store, and adopts it.
	found action = "found"
	// adopt begins a generation with a sole store.
	adopt action = "adopt"
	// join sets the directory aside, and copies the store from the others.
	join action = "join"
	// stay changes nothing, and looks again.
	stay action = "wait"
)

// situation is all that a starting member knows.
type situation struct {
	own standing
	// first says that this is the first of the members.
	first bool
	// identity, generation and shared are the host's. See Record.
	identity   string
	generation int64
	shared     bool
	// peers are the reports of those others that answer, and silent names the rest.
	peers  []report
	silent []string
	// waitedForSilent says that the silent have had time to start.
	waitedForSilent bool
}

// A step is an action with its reason.
type step struct {
	action action
	reason string
	// sponsor is the member to join through.
	sponsor report
}

// next never lets two copies of the store serve, and never takes an empty one for the store.
func (s situation) next() step {
	current := s.currentGeneration()
	serving := s.serving()
	isCurrent := s.own.Generation == current && current != 0
	// A sole store that has the current generation has just recorded it.
	isFounder := s.own.Phase == founder || s.own.Phase == sole
	takesOver := s.own.Phase == sole && s.own.Restored >= current && !s.servedThroughRestore(current)
	isAnotherStore := s.own.wasMember() && s.own.Identity != "" && s.identity != "" && s.own.Identity != s.identity

	switch {
	case isAnotherStore:
		return step{action: stay, reason: fmt.Sprintf("this cluster uses the store with identity %s, but this directory has a different one (%s). "+
			"If that is of no more use, give this server an empty volume", s.identity, s.own.Identity)}
	case isCurrent && s.own.Phase == joined:
		return step{action: resume, reason: "this is a member's directory"}
	case isCurrent && isFounder && !anyJoined(s.peers, current):
		return step{action: resume, reason: "this store is ready for the others to join"}
	case s.own.Phase == sole && current == 0:
		return step{action: adopt, reason: "this store has had no members"}
	case takesOver && len(s.silent) > 0 && !s.waitedForSilent:
		return step{action: stay, reason: "this store was restored from a snapshot, and the others may still be serving" + describeSilent(s.silent)}
	case takesOver:
		return step{action: adopt, reason: "this store was restored from a snapshot"}
	case len(serving) > 0:
		return step{action: join, reason: s.describeOwn(), sponsor: serving[0]}
	}

	var holders []string
	for _, peer := range s.peers {
		if peer.HasStore {
			holders = append(holders, peer.Name)
		}
	}
	switch {
	case len(holders) > 0:
		return s.wait("the store is on %s, but has no quorum. If most volumes are lost for good, take a snapshot there and restore it here", strings.Join(holders, " and "))
	case s.own.hasStore():
		return s.wait("no other member has the store. If their volumes are lost for good, restore a snapshot")
	case s.identity != "":
		return s.wait("this cluster uses the store with identity %s, which no member that answers has. "+
			"Bring back the volumes, or restore a snapshot; if it is lost for good, start with --accept-new-store=%[1]s", s.identity)
	case !s.first:
		return s.wait("the first member has not made the store yet")
	case len(s.silent) > 0 && !s.waitedForSilent:
		return s.wait("another member may have the store")
	}
	return step{action: found, reason: "the host cluster relies on no store, and no member has one"}
}

// currentGeneration is zero if no store has had members.
func (s situation) currentGeneration() (generation int64) {
	unfinished := s.own.Phase == sole && s.own.Generation == s.generation
	if s.generation != 0 && (s.identity != "" || unfinished) {
		return s.generation
	}
	// The record was deleted or given up, and the members know better.
	if s.own.wasMember() {
		generation = s.own.Generation
	}
	for _, peer := range s.peers {
		generation = max(generation, peer.Generation)
	}
	return generation
}

func anyJoined(peers []report, generation int64) bool {
	return slices.ContainsFunc(peers, func(peer report) bool { return peer.Generation == generation })
}

// serving returns the others that have a quorum in the current generation.
func (s situation) serving() []report {
	current := s.currentGeneration()
	return slices.DeleteFunc(slices.Clone(s.peers), func(peer report) bool { return !peer.Quorum || peer.Generation != current })
}

// servedThroughRestore reports whether the others went on serving while this directory was restored.
// That was then an attempt to mend one volume, and must not take the whole store back in time.
func (s situation) servedThroughRestore(current int64) bool {
	older := slices.DeleteFunc(slices.Clone(s.peers), func(peer report) bool {
		return peer.Generation != current || peer.ServingSince == 0 || peer.ServingSince >= s.own.Restored
	})
	// A majority counts also while it holds an election.
	members := 1 + len(s.peers) + len(s.silent)
	return 2*len(older) > members || slices.ContainsFunc(older, func(peer report) bool { return peer.Quorum })
}

func (s situation) describeOwn() string {
	if s.own.hasStore() {
		return "this directory has an earlier copy of the store"
	}
	return "this directory is empty"
}

func (s situation) wait(format string, args ...any) step {
	return step{action: stay, reason: s.describeOwn() + ", and " + fmt.Sprintf(format, args...) + describeSilent(s.silent)}
}

func describeSilent(silent []string) string {
	if len(silent) == 0 {
		return ""
	}
	return ". There is no answer from " + strings.Join(silent, " and ")
}
