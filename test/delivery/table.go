package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const (
	demand = "demand"
	// settleTime is how long the counts must stay, in which each HPA looks more than once.
	settleTime = 3 * cluster.DefaultHPAPeriod
)

// A Tool delivers all manifests of a namespace, deletes those of the last delivery that are not among them, and returns when it has.
type Tool func(ns *clustertest.Namespace, manifests, last string)

// Options say what a Table meets.
type Options struct {
	Tool Tool
	// Kind is Deployment, which is the default, StatefulSet or Pool, a custom one. With SCALEBRIDGE_EVERY_KIND set, all are used.
	Kind string
	// NoServer leaves out the rows that need the API, and expects of the label what it does of the twin.
	NoServer bool
	// Repeats is set for a tool that makes a pass now and then, and skips what its dry run finds unchanged.
	Repeats bool
}

// A Table is every row, in both namespaces.
type Table struct {
	Options
	t         *testing.T
	workloads []workload
	sides     []*side
}

// A side is one of the namespaces.
type side struct {
	*clustertest.Namespace
	keeps bool
	last  string

	mu   sync.Mutex
	seen map[string][]int
}

// Run takes the workloads through both revisions.
func Run(t *testing.T, c *cluster.Cluster, options Options) *Table {
	t.Helper()
	InstallKinds(t, c)
	table := &Table{Options: options, t: t}
	for _, r := range rows {
		kinds := []kind{deployment, statefulSet, pool}
		if os.Getenv("SCALEBRIDGE_EVERY_KIND") == "" {
			kinds = slices.DeleteFunc(kinds, func(k kind) bool { return k.kind != cmp.Or(options.Kind, deployment.kind) })
		}
		if r.setting == listed {
			kinds = []kind{farm}
		}
		for _, k := range kinds {
			if !r.needsAPI() || !options.NoServer {
				table.workloads = append(table.workloads, workload{r, k})
			}
		}
	}
	for _, labelled := range []bool{true, false} {
		s := &side{Namespace: clustertest.NewNamespace(t, c), keeps: labelled && !options.NoServer, seen: map[string][]int{}}
		if labelled {
			s.Label("scalebridge.dev/keep-count", "enabled")
		}
		s.SetLoad(metrics.Load{External: map[string]float64{demand: 1}})
		s.watch(t)
		table.sides = append(table.sides, s)
	}
	if !options.NoServer {
		awaitRights(t, c)
	}

	table.deliver(func(w workload) (revision, string) { return w.before, "" })
	for _, s := range table.sides {
		table.arrange(s)
	}
	// Nothing but the counts and the HPAs differ, which is what Flux's dry run must notice.
	second := func(w workload) (revision, string) { return w.after, "" }
	table.deliver(second)
	if options.Repeats {
		table.expect(func(w workload) bool { return !w.late })
		table.deliver(second)
	}
	table.expect(func(workload) bool { return true })
	return table
}

func (table *Table) deliver(revisionOf func(workload) (revision, string)) {
	table.t.Helper()
	for _, s := range table.sides {
		var manifests []string
		for _, w := range table.workloads {
			r, release := revisionOf(w)
			manifests = append(manifests, w.manifests(s.Name, r, release)...)
		}
		all := strings.Join(manifests, "---\n")
		table.Tool(s.Namespace, all, s.last)
		s.last = all
	}
}

// arrange brings each workload to its first count, and has the watch forget what came before.
func (table *Table) arrange(s *side) {
	t := table.t
	t.Helper()
	for _, w := range table.workloads {
		if s.keeps {
			s.WaitForWebhookRule(w.kind.resource().GroupResource())
		}
		objects, first := s.Client.Dynamic.Resource(w.kind.resource()).Namespace(s.Name), w.kept[0]
		if w.setting == canary {
			patch := fmt.Appendf(nil, `{"spec": {%q: 0}}`, w.kind.field)
			_, err := objects.Patch(t.Context(), w.String(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "flagger"})
			clustertest.Must(t, err)
		}
		clustertest.Eventually(t, func() error {
			// A tool that heals the twin never lets it rest.
			if s.keeps {
				if err := s.hpaKnows(t, w); err != nil {
					return err
				}
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			seen := s.seen[w.String()]
			at := slices.Index(seen, first)
			if s.keeps && at >= 0 {
				at = len(seen) - 1
			}
			if at < 0 || seen[at] != first {
				return fmt.Errorf("%s in %s has had the counts %v, and not come to %d", w, s.Name, seen, first)
			}
			s.seen[w.String()] = seen[at:]
			return nil
		})
		if w.setting == recreated {
			clustertest.Must(t, objects.Delete(t.Context(), w.String(), metav1.DeleteOptions{}))
		}
	}
}

// hpaKnows succeeds once a workload's HPA has reported its count, and whether it has metrics.
func (s *side) hpaKnows(t *testing.T, w workload) error {
	if w.before.hpa == 0 {
		return nil
	}
	hpa, err := s.Client.Kube.AutoscalingV2().HorizontalPodAutoscalers(s.Name).Get(t.Context(), w.String(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	active := corev1.ConditionTrue
	if w.setting == blind || w.setting == canary {
		active = corev1.ConditionFalse
	}
	if int(hpa.Status.CurrentReplicas) != w.kept[0] || !slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return c.Type == autoscalingv2.ScalingActive && c.Status == active
	}) {
		return fmt.Errorf("the HPA of %s in %s has the status %+v", w, s.Name, hpa.Status)
	}
	return nil
}

func (s *side) watch(t *testing.T) {
	t.Helper()
	for _, k := range []kind{deployment, statefulSet, pool, farm} {
		objects := s.Client.Dynamic.Resource(k.resource()).Namespace(s.Name)
		list, err := objects.List(t.Context(), metav1.ListOptions{})
		clustertest.Must(t, err)
		watcher, err := watchtools.NewRetryWatcherWithContext(t.Context(), list.GetResourceVersion(), &cache.ListWatch{WatchFuncWithContext: objects.Watch})
		clustertest.Must(t, err)
		go func() {
			for event := range watcher.ResultChan() {
				if object, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Deleted {
					s.mu.Lock()
					s.seen[object.GetName()] = slices.Compact(append(s.seen[object.GetName()], k.countIn(object)))
					s.mu.Unlock()
				}
			}
		}()
	}
}

// holds waits until a check of each workload's counts passes, and sees that it goes on passing.
func (table *Table) holds(check func(s *side, w workload, seen []int) (want string)) {
	table.t.Helper()
	all := func() (err error) {
		for _, s := range table.sides {
			s.mu.Lock()
			for _, w := range table.workloads {
				if want := check(s, w, s.seen[w.String()]); want != "" {
					err = errors.Join(err, fmt.Errorf("%s in %s (kept: %t) has had the counts %v, want %s", w, s.Name, s.keeps, s.seen[w.String()], want))
				}
			}
			s.mu.Unlock()
		}
		return err
	}
	clustertest.Within(table.t, time.Minute, all)
	clustertest.Consistently(table.t, settleTime, all)
}

func (table *Table) expect(include func(workload) bool) {
	table.t.Helper()
	table.holds(func(s *side, w workload, seen []int) string {
		switch {
		case !include(w):
		case s.keeps && !slices.Equal(seen, w.kept):
			return fmt.Sprint(w.kept)
		case !s.keeps && !slices.Contains(seen[1:], w.stock):
			return fmt.Sprint(w.stock, " among them")
		}
		return ""
	})
}

// Rollback has a tool go back to the first revision. Under the label no count falls on the way, as the twin's do.
func (table *Table) Rollback(rollback func(*clustertest.Namespace)) {
	table.t.Helper()
	for _, s := range table.sides {
		rollback(s.Namespace)
	}
	want := map[string][]int{"hpa-comes": {8}, "hpa-goes": {2, 8, 2}, "hpa-goes-lower": {6, 2, 6}, "reset": {6}, "removed": {4}, "member": {4}, "listed": {4}}
	table.holds(func(s *side, w workload, seen []int) string {
		switch {
		case s.keeps && want[w.name] != nil && !slices.Equal(seen, want[w.name]):
			return fmt.Sprint(want[w.name])
		case !s.keeps && w.name == "reset" && !slices.Contains(seen, w.before.count):
			return fmt.Sprint(w.before.count, " among them")
		}
		return ""
	})
}

// PruneWhatNeedsTheAPI takes the rows with Scalebridge's kinds out, while the server can still delete them.
func (table *Table) PruneWhatNeedsTheAPI() {
	table.t.Helper()
	table.workloads = slices.DeleteFunc(table.workloads, workload.needsAPI)
	table.deliver(func(w workload) (revision, string) { return w.after, "" })
}

// ReleaseWithoutServer delivers a new release of what needs no API. The counts that have left their manifests do not fall.
func (table *Table) ReleaseWithoutServer() {
	table.t.Helper()
	table.workloads = slices.DeleteFunc(table.workloads, workload.needsAPI)
	for _, s := range table.sides {
		// Nothing can be pruned of an API that is down.
		s.last = ""
	}
	table.deliver(func(w workload) (revision, string) { return w.after, "next" })
	table.holds(func(s *side, w workload, seen []int) string {
		switch {
		case s.keeps && w.after.count == none && !slices.Equal(seen, w.kept):
			return fmt.Sprint(w.kept)
		case w.name == "reset" && !slices.Contains(seen, w.stock):
			return fmt.Sprint(w.stock, " among them, since nothing keeps it")
		}
		return ""
	})
}
