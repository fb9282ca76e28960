package limits

import (
	"context"
	"hash/maphash"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// So many large requests are served at once. A webhook can make them hang, so one caller gets only some of the permits.
	maxLargeInFlight, maxLargePerCaller = 4, 2
	queueTimeout                        = 10 * time.Second
)

// inFlightLimiter bounds how many requests are served at once, in all and for one caller.
type inFlightLimiter struct {
	all chan struct{}
	// byCaller is indexed by a hash of a namespace or an address, so that it does not grow.
	byCaller [256]chan struct{}
	seed     maphash.Seed
}

func newInFlightLimiter(all, perCaller int) *inFlightLimiter {
	l := &inFlightLimiter{all: make(chan struct{}, all), seed: maphash.MakeSeed()}
	for i := range l.byCaller {
		l.byCaller[i] = make(chan struct{}, perCaller)
	}
	return l
}

// permit is one request's claim, which costs nothing until it is acquired.
type permit struct {
	semaphores [2]chan struct{}
	acquired   int
}

func (l *inFlightLimiter) permitFor(caller string) *permit {
	return &permit{semaphores: [...]chan struct{}{l.byCaller[uint8(maphash.String(l.seed, caller))], l.all}}
}

// acquire returns at once if the request already has its permit.
func (p *permit) acquire(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	for ; p.acquired < len(p.semaphores); p.acquired++ {
		select {
		case p.semaphores[p.acquired] <- struct{}{}:
		case <-ctx.Done():
			return apierrors.NewTooManyRequests("too many large requests are under way; try again", 1)
		}
	}
	return nil
}

func (p *permit) release() {
	for _, semaphore := range p.semaphores[:p.acquired] {
		<-semaphore
	}
}
