package limits

import (
	"context"
	"hash/maphash"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// So many large requests are served at once. A webhook can make them hang, so one caller gets only some of the turns.
	allTurns, turnsOfCaller = 4, 2
	longestWait             = 10 * time.Second
)

// turns bounds how many requests are served at once, in all and for one caller.
type turns struct {
	all chan struct{}
	// byCaller is indexed by a hash of a namespace or an address, so that it does not grow.
	byCaller [256]chan struct{}
	seed     maphash.Seed
}

func newTurns(all, ofCaller int) *turns {
	t := &turns{all: make(chan struct{}, all), seed: maphash.MakeSeed()}
	for i := range t.byCaller {
		t.byCaller[i] = make(chan struct{}, ofCaller)
	}
	return t
}

// turn is one request's claim, which costs nothing until it is awaited.
type turn struct {
	gates  [2]chan struct{}
	passed int
}

func (t *turns) of(caller string) *turn {
	return &turn{gates: [...]chan struct{}{t.byCaller[uint8(maphash.String(t.seed, caller))], t.all}}
}

// await returns at once if the request already has its turn.
func (t *turn) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	for ; t.passed < len(t.gates); t.passed++ {
		select {
		case t.gates[t.passed] <- struct{}{}:
		case <-ctx.Done():
			return apierrors.NewTooManyRequests("too many large requests are under way; try again", 1)
		}
	}
	return nil
}

func (t *turn) end() {
	for _, gate := range t.gates[:t.passed] {
		<-gate
	}
}
