package fault

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// An operation is one request to a Scale. No count is written twice, so a count names its write.
type operation struct {
	client     int
	start, end time.Duration

	write bool
	// count is what was read or written.
	count int32
	// over is the count that the resourceVersion of a conditional write stood for, or else 0.
	over int32
	// unknown marks a write that got no answer, and so may take effect at any later time.
	unknown bool
}

const initialCount = 1

// register is the specification: one count, read and written in some order that respects real time.
var register = porcupine.Model{
	Init: func() any { return int32(initialCount) },
	Step: func(state, input, _ any) (bool, any) {
		count, op := state.(int32), input.(operation)
		if !op.write {
			return op.count == count, count
		}
		return op.over == 0 || op.over == count, op.count
	},
}

// check judges the history of one object. Refused writes are left out of it, so reading the count
// of one is a fault too.
func check(history []operation) porcupine.CheckResult {
	read := map[int32]bool{}
	for _, op := range history {
		read[op.count] = read[op.count] || !op.write
	}
	var operations []porcupine.Operation
	for _, op := range history {
		if op.unknown {
			// One that nobody read may as well not have happened, and would only slow the search.
			if !read[op.count] {
				continue
			}
			op.end = math.MaxInt64
		}
		operations = append(operations, porcupine.Operation{ClientId: op.client, Input: op, Call: int64(op.start), Return: int64(op.end)})
	}
	return porcupine.CheckOperationsTimeout(register, operations, time.Minute)
}

// loseLastWrite returns a history in which the store forgot its last acknowledged write.
func loseLastWrite(history []operation) []operation {
	var last, earlier operation
	var end time.Duration
	for _, op := range history {
		if op.write && !op.unknown && op.start > last.start {
			last = op
		}
		end = max(end, op.end)
	}
	for _, op := range history {
		if op.write && !op.unknown && op.end < last.start && op.end > earlier.end {
			earlier = op
		}
	}
	return append(slices.Clone(history), operation{start: end + 1, end: end + 2, count: earlier.count})
}

func TestCheckerTellsFaultsFromRaces(t *testing.T) {
	for name, c := range map[string]struct {
		history []operation
		want    porcupine.CheckResult
	}{
		"a read during a write sees either count": {[]operation{
			{start: 1, end: 6, write: true, count: 2}, {start: 2, end: 3, count: 1}, {start: 4, end: 5, count: 2},
		}, porcupine.Ok},
		"an unanswered write lands late": {[]operation{
			{start: 1, end: 2, write: true, count: 2, unknown: true}, {start: 3, end: 4, count: 1}, {start: 5, end: 6, count: 2},
		}, porcupine.Ok},
		"an unanswered write never lands": {[]operation{
			{start: 1, end: 2, write: true, count: 2, unknown: true}, {start: 3, end: 4, count: 1},
		}, porcupine.Ok},
		"an acknowledged write is lost": {[]operation{
			{start: 1, end: 2, write: true, count: 2}, {start: 3, end: 4, count: 1},
		}, porcupine.Illegal},
		"a replica reads the past": {[]operation{
			{start: 1, end: 9, write: true, count: 2}, {start: 2, end: 3, count: 2}, {start: 4, end: 5, count: 1},
		}, porcupine.Illegal},
		"two writes win on one resourceVersion": {[]operation{
			{start: 1, end: 4, write: true, count: 2, over: 1}, {start: 2, end: 3, write: true, count: 3, over: 1},
		}, porcupine.Illegal},
		"a refused write is stored": {[]operation{{start: 1, end: 2, count: 2}}, porcupine.Illegal},
	} {
		if got := check(c.history); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
