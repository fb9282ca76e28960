package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
)

var errConflict = errors.New("409 Conflict")

// call sends one request to an object's /scale, with no retry, and returns the answer.
func (e *testbed) call(ctx context.Context, method string, s subject, i int, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, e.Config.Host+e.objectPath(s.scale, s.name(i))+"/scale", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := e.scaler.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil || response.StatusCode == http.StatusOK:
		return answer, err
	case response.StatusCode == http.StatusConflict:
		return nil, fmt.Errorf("%s %s: %w", method, request.URL.Path, errConflict)
	default:
		return nil, fmt.Errorf("%s %s: %s: %s", method, request.URL.Path, response.Status, answer)
	}
}

func (e *testbed) get(ctx context.Context, s subject, i int) error {
	_, err := e.call(ctx, http.MethodGet, s, i, nil)
	return err
}

// rescale does what an HPA does: it reads a Scale, thinks, and writes it back
// with another count.
func (e *testbed) rescale(ctx context.Context, s subject, i int, think time.Duration) error {
	body, err := e.call(ctx, http.MethodGet, s, i, nil)
	if err != nil {
		return err
	}
	var scale autoscalingv1.Scale
	if err := json.Unmarshal(body, &scale); err != nil {
		return err
	}
	time.Sleep(think)
	scale.Spec.Replicas = scale.Spec.Replicas%2 + 1
	if body, err = json.Marshal(&scale); err != nil {
		return err
	}
	_, err = e.call(ctx, http.MethodPut, s, i, body)
	return err
}

func (e *testbed) getAndPut(ctx context.Context, s subject, i int) error {
	return e.rescale(ctx, s, i, 0)
}

// An operation is what a client repeats.
type operation struct {
	name string
	do   func(*testbed, context.Context, subject, int) error
	// aftermath is how long Scalebridge may put off work that the operation causes.
	aftermath time.Duration
	// undo is set if the operation is good only once for an object. A slice is then one pass over
	// the objects, after which each is undone, unmeasured.
	undo func(*testbed, context.Context, subject, int) error
}

var (
	read  = operation{"GET", (*testbed).get, 0, nil}
	write = operation{"GET+PUT", (*testbed).getAndPut, 4 * time.Second, nil}
)

// A load is some clients that repeat an operation, each on objects of its own.
type load struct {
	subject          subject
	operation        operation
	objects, clients int
}

// A sample is the outcome of one slice of load.
type sample struct {
	latencies []time.Duration
	elapsed   time.Duration
	// cpu includes the work that the slice left over for controllers.
	cpu cpuUsage
}

// apply keeps up a load for a time. Any failed request fails it.
func (e *testbed) apply(ctx context.Context, l load, duration time.Duration) ([]time.Duration, error) {
	group, ctx := errgroup.WithContext(ctx)
	latencies := make([][]time.Duration, l.clients)
	end := time.Now().Add(duration)
	for client := range min(l.clients, l.objects) {
		own := (l.objects - client + l.clients - 1) / l.clients
		group.Go(func() error {
			// A random start lets short slices reach every object of a large set.
			for n := rand.IntN(own); ; n++ {
				start := time.Now()
				if err := l.operation.do(e, ctx, l.subject, client+n%own*l.clients); err != nil {
					return err
				}
				latencies[client] = append(latencies[client], time.Since(start))
				done := time.Now().After(end)
				if l.operation.undo != nil {
					done = len(latencies[client]) == own
				}
				if done {
					return nil
				}
			}
		})
	}
	err := group.Wait()
	return slices.Concat(latencies...), err
}

func (e *testbed) measure(ctx context.Context, l load, duration time.Duration) (sample, error) {
	before, usageErr := e.cpuUsage()
	start := time.Now()
	latencies, err := e.apply(ctx, l, duration)
	elapsed := time.Since(start)
	if err := errors.Join(usageErr, err); err != nil {
		return sample{}, err
	}
	if l.subject == deploymentConfig || l.subject == scaleTarget {
		// That work would otherwise slow the peer that comes next.
		err = sleep(ctx, l.operation.aftermath)
	}
	err = cmp.Or(err, e.settle(ctx))
	after, usageErr := e.cpuUsage()
	if undo := l.operation.undo; undo != nil && err == nil {
		err = inParallel(ctx, l.objects, func(ctx context.Context, i int) error { return undo(e, ctx, l.subject, i) })
	}
	return sample{latencies, elapsed, after.since(before)}, errors.Join(usageErr, err)
}

// A series is one load's samples, a round each.
type series []sample

// A contender is the objects of one kind in one cluster.
type contender struct {
	testbed *testbed
	subject subject
	objects int
}

// interleave measures the contenders in turn, round after round, so that a change
// in the machine's speed reaches all alike. A first round warms up and is dropped.
func (b *bench) interleave(ctx context.Context, op operation, contenders []contender) (map[contender]series, error) {
	results := map[contender]series{}
	for round := range b.rounds + 1 {
		progress("%s: round %d of %d", op.name, round, b.rounds)
		for n := range contenders {
			c := contenders[(n+round)%len(contenders)]
			sample, err := c.testbed.measure(ctx, load{c.subject, op, c.objects, b.clients}, b.slice)
			if err != nil {
				return nil, err
			}
			if round > 0 {
				results[c] = append(results[c], sample)
			}
		}
	}
	return results, nil
}

func (s series) rates() (perSecond []float64) {
	for _, sample := range s {
		perSecond = append(perSecond, float64(len(sample.latencies))/sample.elapsed.Seconds())
	}
	return perSecond
}

// ratios compares each round's rate with a peer's in the same round.
func (s series) ratios(peer series) []float64 {
	ratios := s.rates()
	for round, rate := range peer.rates() {
		ratios[round] /= rate
	}
	return ratios
}

// latency returns the median, over the rounds, of a quantile in milliseconds.
func (s series) latency(q float64) float64 {
	var each []time.Duration
	for _, sample := range s {
		each = append(each, quantile(sample.latencies, q))
	}
	return milliseconds(median(each))
}

// cpu returns the milliseconds of CPU that an operation costs each process.
func (s series) cpu() (server, host float64) {
	var operations float64
	for _, sample := range s {
		operations += float64(len(sample.latencies))
		server += milliseconds(sample.cpu.server)
		host += milliseconds(sample.cpu.host)
	}
	return server / operations, host / operations
}
