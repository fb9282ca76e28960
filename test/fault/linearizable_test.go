package fault

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

var (
	seed       = flag.Uint64("seed", 1, "Seed of the order of faults and of the requests.")
	rounds     = flag.Int("rounds", 1, "How often each fault is injected.")
	operations = flag.Int64("operations", 3000, "The least number of answered requests to check.")
	members    = flag.Bool("members", false, "Also check three servers that share their embedded etcd.")
)

const (
	objects        = 3
	workers        = 6
	requestTimeout = time.Second
)

func TestScaleIsLinearizableWhileReplicasAndEtcdFail(t *testing.T) {
	t.Parallel()
	// With no controller manager, a count can be any number without costing a pod.
	c := clustertest.Start(t, cluster.Options{NoControllerManager: true, Scalebridge: cluster.Installation{Replicas: 2, EtcdMembers: 3}})
	replica := func(random *rand.Rand) *cluster.Process { return c.Servers[random.IntN(len(c.Servers))].Process }
	etcdLeader := func(*rand.Rand) *cluster.Process {
		leader, err := c.Etcd.Leader(t.Context())
		clustertest.Must(t, err)
		return leader
	}
	checkLinearizable(t, c, []fault{
		{"a replica is killed", func(r *rand.Rand) *cluster.Process { return kill(replica(r)) }},
		{"a replica is paused", func(r *rand.Rand) *cluster.Process { return pause(replica(r)) }},
		{"etcd's leader is killed", func(r *rand.Rand) *cluster.Process { return kill(etcdLeader(r)) }},
		{"etcd's leader is paused", func(r *rand.Rand) *cluster.Process { return pause(etcdLeader(r)) }},
	})
}

func TestScaleIsLinearizableWhileMembersFail(t *testing.T) {
	if !*members {
		t.Skip("takes minutes: run make test-members-long")
	}
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoControllerManager: true, Scalebridge: cluster.Installation{Manifest: render(t, threeMembers)}})
	// Each fault meets the members in turn, and so the leader too.
	inTurn := func(inject func(*cluster.Server)) func(*rand.Rand) *cluster.Process {
		turn := 0
		return func(*rand.Rand) *cluster.Process {
			victim := c.Servers[turn%len(c.Servers)]
			turn++
			inject(victim)
			return victim.Process
		}
	}
	checkLinearizable(t, c, []fault{
		{"a member is killed", inTurn(func(s *cluster.Server) { s.Kill() })},
		{"a member is paused", inTurn(func(s *cluster.Server) { s.Freeze() })},
		{"a member is cut off", inTurn(func(s *cluster.Server) {
			s.Isolate(true)
			// That it turns unready shows that the cut holds.
			clustertest.Eventually(t, func() error {
				if s.Ready(t.Context()) == nil {
					return errors.New("it is still ready")
				}
				return nil
			})
		})},
		{"a member's volume is wiped", inTurn(func(s *cluster.Server) { wipe(t, s) })},
	})
}

// A fault returns the process that it has harmed, which is mended a little later.
type fault struct {
	name   string
	inject func(*rand.Rand) *cluster.Process
}

func kill(p *cluster.Process) *cluster.Process {
	p.Kill()
	return p
}

func pause(p *cluster.Process) *cluster.Process {
	p.Freeze()
	return p
}

func checkLinearizable(t *testing.T, c *cluster.Cluster, faults []fault) {
	ns := clustertest.NewNamespace(t, c)
	r := &recorder{namespace: ns.Name, origin: time.Now(), histories: map[string][]operation{}}
	r.lastCount.Store(initialCount)
	for i := range objects {
		ns.Apply(config(objectName(i), initialCount, "app:1"))
	}
	// The aggregator keeps to one replica, so most clients go straight to each.
	routes := []*cluster.Client{c.Client}
	for _, server := range c.Servers {
		direct, err := server.Direct(t.Context())
		clustertest.Must(t, err)
		routes = append(routes, direct)
	}

	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	for worker := range workers {
		load.Go(func() { r.work(ctx, worker, routes[worker%len(routes)]) })
	}
	injectFaults(t, c, r, faults)
	stop()
	load.Wait()

	// A lost write shows, at the latest, in these reads.
	for i := range objects {
		for _, route := range routes[1:] {
			clustertest.Eventually(t, func() error {
				_, _, err := r.read(t.Context(), workers, route, objectName(i))
				return err
			})
		}
	}
	if n := r.notFound.Load(); n > 0 {
		t.Errorf("%d requests got 404", n)
	}
	for name, history := range r.histories {
		if result := check(history); result != porcupine.Ok {
			t.Errorf("seed %d: the history of %s is %s", *seed, name, result)
		}
		if result := check(loseLastWrite(history)); result != porcupine.Illegal {
			t.Errorf("with a lost write planted in it, the history of %s is %s", name, result)
		}
	}
	t.Logf("seed %d: %d answered operations, %d of them acknowledged writes; also %d conflicts and %d writes with no answer",
		*seed, r.answered.Load(), r.written.Load(), r.conflicts.Load(), r.unanswered.Load())
}

// injectFaults spreads the operations evenly before, between and after the faults.
func injectFaults(t *testing.T, c *cluster.Cluster, r *recorder, faults []fault) {
	random := rand.New(rand.NewPCG(*seed, 0))
	schedule := slices.Repeat(faults, *rounds)
	random.Shuffle(len(schedule), func(i, j int) { schedule[i], schedule[j] = schedule[j], schedule[i] })
	progress := func() {
		want := r.answered.Load() + *operations/int64(len(schedule)+1) + 1
		clustertest.Eventually(t, func() error {
			if got := r.answered.Load(); got < want {
				return fmt.Errorf("%d operations have been answered, want %d", got, want)
			}
			return nil
		})
	}

	for _, f := range schedule {
		progress()
		t.Log(f.name)
		victim := f.inject(random)
		// This is the length of the fault: enough for an election, and for requests to time out.
		time.Sleep(2*time.Second + time.Duration(random.Int64N(int64(2*time.Second))))
		victim.Thaw()
		for _, server := range c.Servers {
			server.Isolate(false)
		}
		clustertest.Must(t, victim.Start(t.Context()))
	}
	progress()
}

func objectName(i int) string { return fmt.Sprintf("register-%d", i) }

// A recorder makes requests and keeps the history of each object. It lets no client retry, since
// that would make two requests of one.
type recorder struct {
	namespace string
	origin    time.Time
	lastCount atomic.Int32

	answered, written, conflicts, unanswered, notFound atomic.Int64

	mu        sync.Mutex
	histories map[string][]operation
}

// work reads, and then writes: unconditionally, or on the resourceVersion read, as an HPA does.
func (r *recorder) work(ctx context.Context, worker int, route *cluster.Client) {
	random := rand.New(rand.NewPCG(*seed, uint64(worker)+1))
	for ctx.Err() == nil {
		name, conditional := objectName(random.IntN(objects)), random.IntN(2) == 0
		count, version, err := r.read(ctx, worker, route, name)
		if err != nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		if !conditional {
			count, version = 0, ""
		}
		r.write(ctx, operation{client: worker, write: true, over: count}, route, name, version)
	}
}

func (r *recorder) read(ctx context.Context, worker int, route *cluster.Client, name string) (count int32, version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	start := time.Since(r.origin)
	scale, err := doScale(ctx, scaleRequest(route, "GET", r.namespace, name).MaxRetries(0))
	if err == nil {
		r.answered.Add(1)
		r.record(name, operation{client: worker, start: start, count: scale.Spec.Replicas})
	} else if apierrors.IsNotFound(err) {
		r.notFound.Add(1)
	}
	return scale.Spec.Replicas, scale.ResourceVersion, err
}

func (r *recorder) write(ctx context.Context, op operation, route *cluster.Client, name, version string) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	op.count, op.start = r.lastCount.Add(1), time.Since(r.origin)
	switch _, err := doScale(ctx, scaleWrite(route, r.namespace, name, version, op.count).MaxRetries(0)); {
	case err == nil:
		r.answered.Add(1)
		r.written.Add(1)
	case apierrors.IsConflict(err):
		r.conflicts.Add(1)
		return
	case apierrors.IsNotFound(err):
		r.notFound.Add(1)
		return
	default:
		r.unanswered.Add(1)
		op.unknown = true
	}
	r.record(name, op)
}

func (r *recorder) record(name string, op operation) {
	op.end = time.Since(r.origin)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.histories[name] = append(r.histories[name], op)
}
