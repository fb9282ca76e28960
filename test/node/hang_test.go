package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const (
	hpaPeriod = 15 * time.Second
	// busyHPAs are twice as many as the controller manager has workers for.
	busyHPAs = 10
)

// The figures that this logs are those of docs/operations.md.
func TestWritesGetThroughWhileTheServerHangs(t *testing.T) {
	Run(t, func(n *Node) {
		n.StartInstall("--set=api.enabled=false")
		for _, hung := range []int{1, 2} {
			t.Run(fmt.Sprint(hung, "Of2"), func(t *testing.T) { hang(t, n, hung) })
		}
	})
}

func hang(t *testing.T, n *Node, hung int) {
	var servers []string
	clustertest.Eventually(t, func() (err error) {
		if servers, err = inService(t.Context(), n); err == nil && len(servers) != 2 {
			err = fmt.Errorf("the Service has %v, want two servers", servers)
		}
		return err
	})
	labelled, plain := clustertest.NewNamespace(t, n.Cluster), clustertest.NewNamespace(t, n.Cluster)
	labelled.Label("scalebridge.dev/guard", "enabled")
	labelled.Label("scalebridge.dev/keep-count", "enabled")
	load := newLoad(t)
	// The unlabelled HPA comes last, so in each period it queues behind the others.
	for i := range busyHPAs {
		load.autoscale(labelled, fmt.Sprint("web-", i))
	}
	load.autoscale(plain, "web")
	load.autoscale(plain, "web-0")
	applies, twinApplies, rescales := load.apply(labelled, "labelled"), load.apply(plain, "unlabelled"), load.rescales(plain, "web")
	awaitRescales := func(count int) {
		t.Helper()
		before, _ := rescales.read()
		clustertest.Eventually(t, func() error {
			if now, _ := rescales.read(); now < before+count {
				return errors.New("the HPA in the unlabelled namespace has not rescaled")
			}
			return nil
		})
	}
	awaitRescales(1)
	// While the webhook answers, no apply of 1 or 2 gets its way.
	if count := replicas(t, labelled, "web-0"); count <= 2 {
		t.Fatalf("the count is %d: the webhook is not in the way of the applies", count)
	}

	// The worst moment is just before the HPAs' next turn.
	time.Sleep(hpaPeriod - 2*time.Second)
	for _, w := range []*waits{applies, twinApplies, rescales} {
		w.reset()
	}
	// kube-apiserver keeps its connections, and may have none to one of the servers.
	if connections(t, servers[0]) < connections(t, servers[1]) {
		slices.Reverse(servers)
	}
	for _, pod := range servers[:hung] {
		pid := serverOf(t, pod)
		clustertest.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
		t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGCONT) }) // The kubelet may have killed it.
	}
	frozen := time.Now()
	clustertest.Eventually(t, func() error {
		left, err := inService(t.Context(), n)
		if err == nil && !slices.Equal(left, servers[hung:]) {
			return fmt.Errorf("the Service has %v, want %v", left, servers[hung:])
		}
		return err
	})
	stayed := time.Since(frozen)
	awaitRescales(2)
	last := fmt.Sprint("web-", busyHPAs-1)
	before := replicas(t, labelled, last)
	clustertest.Eventually(t, func() error {
		if replicas(t, labelled, last) <= before {
			return errors.New("the HPA in the labelled namespace has not rescaled")
		}
		return nil
	})
	load.stop()

	t.Logf("with %d of 2 hung, the Service kept a hung server for %.1f s", hung, stayed.Seconds())
	for _, w := range []*waits{applies, twinApplies, rescales} {
		count, longest := w.read()
		t.Logf("%s: the longest of %d took %.1f s", w.name, count, longest.Seconds())
		if count == 0 {
			t.Errorf("%s: there were none", w.name)
		}
	}
}

// inService returns the names of the server's pods that its Service leads to, in order.
func inService(ctx context.Context, n *Node) (pods []string, _ error) {
	list, err := n.Kube.DiscoveryV1().EndpointSlices(cluster.ServerNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				pods = append(pods, endpoint.TargetRef.Name)
			}
		}
	}
	slices.Sort(pods)
	return pods, nil
}

// serverOf returns the process of a server's pod. /proc has only this node's.
func serverOf(t *testing.T, pod string) int {
	t.Helper()
	processes, err := filepath.Glob("/proc/[0-9]*")
	clustertest.Must(t, err)
	for _, dir := range processes {
		// A process that has ended since has neither.
		command, _ := os.ReadFile(filepath.Join(dir, "cmdline"))
		environment, _ := os.ReadFile(filepath.Join(dir, "environ"))
		if !strings.HasPrefix(string(command), "/scalebridge-apiserver\x00") || !slices.Contains(strings.Split(string(environment), "\x00"), "HOSTNAME="+pod) {
			continue
		}
		pid, err := strconv.Atoi(filepath.Base(dir))
		clustertest.Must(t, err)
		return pid
	}
	t.Fatalf("the pod %s has no server", pod)
	return 0
}

// accepted matches a line of /proc/net/tcp whose local port is 10250, and whose state is ESTABLISHED.
var accepted = regexp.MustCompile(`:280A \w+:\w+ 01 `)

// connections counts those that a server has accepted.
func connections(t *testing.T, pod string) int {
	t.Helper()
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/net/tcp*", serverOf(t, pod)))
	clustertest.Must(t, err)
	count := 0
	for _, file := range files {
		count += len(accepted.FindAllString(clustertest.ReadFile(t, file), -1))
	}
	t.Logf("%s has %d connections", pod, count)
	return count
}

func replicas(t *testing.T, ns *clustertest.Namespace, name string) int32 {
	t.Helper()
	deployment, err := ns.Client.Kube.AppsV1().Deployments(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
	clustertest.Must(t, err)
	return *deployment.Spec.Replicas
}

// waits are the durations of one kind of operation.
type waits struct {
	name string

	mu      sync.Mutex
	count   int
	longest time.Duration
}

func (w *waits) add(wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count, w.longest = w.count+1, max(w.longest, wait)
}

func (w *waits) read() (count int, longest time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.count, w.longest
}

func (w *waits) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count, w.longest = 0, 0
}

// A load repeats requests until it is stopped. One that fails, fails the test.
type load struct {
	t        *testing.T
	stopping context.Context
	stop     func()
	loops    sync.WaitGroup
}

func newLoad(t *testing.T) *load {
	stopping, cancel := context.WithCancel(t.Context())
	l := &load{t: t, stopping: stopping}
	l.stop = func() { cancel(); l.loops.Wait() }
	t.Cleanup(l.stop)
	return l
}

func (l *load) every(period time.Duration, request func(ctx context.Context, turn int) error) {
	l.loops.Go(func() {
		ticks := time.Tick(period)
		for turn := 0; l.stopping.Err() == nil; turn++ {
			if err := request(l.t.Context(), turn); err != nil && l.t.Context().Err() == nil {
				l.t.Error(err)
			}
			<-ticks
		}
	})
}

// pausedDeployment has no pods, whatever its count.
func pausedDeployment(name string, replicas int) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  paused: true
  replicas: %d
  selector: {matchLabels: {app: %[1]s}}
  template: %[3]s
`, name, replicas, podTemplate(name))
}

// autoscale makes a Deployment whose status changes each second, and an HPA that has to write at
// each of its turns, since its minimum keeps rising.
func (l *load) autoscale(ns *clustertest.Namespace, name string) {
	ns.Apply(pausedDeployment(name, 1) + hpa("apps/v1", "Deployment", name, 10000))
	l.every(time.Second, func(ctx context.Context, turn int) error {
		status := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Churning", "status": "True", "message": "%d"}]}}`, turn)
		_, statusErr := ns.Client.Kube.AppsV1().Deployments(ns.Name).Patch(ctx, name, types.StrategicMergePatchType, status, metav1.PatchOptions{}, "status")
		minimum := fmt.Appendf(nil, `{"spec": {"minReplicas": %d}}`, 3+turn)
		_, minimumErr := ns.Client.Kube.AutoscalingV2().HorizontalPodAutoscalers(ns.Name).Patch(ctx, name, types.MergePatchType, minimum, metav1.PatchOptions{})
		return errors.Join(statusErr, minimumErr)
	})
}

// apply keeps applying another count than the Deployment web-0 has.
func (l *load) apply(ns *clustertest.Namespace, kind string) *waits {
	w := &waits{name: "applies in the " + kind + " namespace"}
	l.every(250*time.Millisecond, func(ctx context.Context, turn int) error {
		start := time.Now()
		err := ns.Client.Apply(ctx, ns.Name, pausedDeployment("web-0", 1+turn%2))
		w.add(time.Since(start))
		return err
	})
	return w
}

// rescales measures the time from one change of a Deployment's count to the next.
func (l *load) rescales(ns *clustertest.Namespace, name string) *waits {
	w := &waits{name: fmt.Sprintf("intervals between the writes of the unlabelled HPA, whose period is %s", hpaPeriod)}
	count, changed := int32(1), time.Now()
	l.every(100*time.Millisecond, func(ctx context.Context, _ int) error {
		deployment, err := ns.Client.Kube.AppsV1().Deployments(ns.Name).Get(ctx, name, metav1.GetOptions{})
		if err == nil && *deployment.Spec.Replicas != count {
			w.add(time.Since(changed))
			count, changed = *deployment.Spec.Replicas, time.Now()
		}
		return err
	})
	return w
}
