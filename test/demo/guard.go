package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/test/argo"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

var chartFile = flag.String("chart", "", "draw the trace of the scene guard into this SVG `file`")

var guardScene = scene{
	name:    "guard",
	title:   "Two labels protect a namespace: identical canaries, side by side",
	prepare: func(ctx context.Context, c *cluster.Cluster) error { return argo.Install(ctx, c.Config) },
	play:    playGuard,
}

const (
	twinReplicas = 5
	twinMaximum  = 40

	twinHPA = `---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: %s, kind: %s, name: web}
  maxReplicas: %d
  metrics:
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
  - {type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 85}}}
`
	// twinManifest is what a GitOps tool applies: the count is still the one in git.
	twinManifest = `---
apiVersion: %s
kind: %s
metadata: {name: web, labels: {release: v2}}
spec: {replicas: %d}
`
)

// A twin is the state of one of the two Rollouts.
type twin struct{ replicas, pods int32 }

// near allows for the HPA's tolerance, which can end a climb a tenth short.
func (t twin) near(want twin) bool {
	return 11*t.replicas >= 10*want.replicas && t.pods*want.replicas == want.pods*t.replicas
}

// A moment is one point of the trace. Its event, if any, is what was done just before.
type moment struct {
	at             time.Duration
	event          string
	needed         int32
	plain, guarded twin
}

// twins plays the same story on two Rollouts, and records it.
type twins struct {
	*stage
	// namespaces are the plain one and the labelled one.
	namespaces [2]string
	rollouts   []argo.Rollout
	start      time.Time
	needed     int32
	trace      []moment
}

func playGuard(ctx context.Context, s *stage) error {
	s.say("Two simulated Argo Rollouts have %d replicas each, and a stock HPA that aims at 50%% CPU and 85%% memory.\n"+
		"Every pod uses 52%% memory. They differ only in the labels of their namespaces.", twinReplicas)
	t := &twins{stage: s, namespaces: [...]string{"plain", s.namespace}}
	if err := t.setUp(ctx); err != nil {
		return err
	}
	fmt.Printf("\n%14s  %-16s  %s\n", "", "PLAIN", "LABELLED")
	fmt.Printf(twinRow, "TIME", "NEEDED", "REPLICAS", "PODS", "REPLICAS", "PODS", "")
	t.start = time.Now()

	if err := t.watch(ctx, "", twin{5, 5}, twin{5, 5}); err != nil {
		return err
	}
	if err := t.each(func(r argo.Rollout) error { return r.StartCanary(ctx, 100) }); err != nil {
		return err
	}
	if err := t.watch(ctx, "canary starts", twin{twinMaximum, 2 * twinMaximum}, twin{5, 10}); err != nil {
		return err
	}
	t.setLoad(15)
	if err := t.watch(ctx, "load triples", twin{twinMaximum, 2 * twinMaximum}, twin{15, 30}); err != nil {
		return err
	}
	if err := t.each(func(r argo.Rollout) error { return r.Promote(ctx) }); err != nil {
		return err
	}
	if err := t.watch(ctx, "promotion", twin{}, twin{15, 15}); err != nil {
		return err
	}

	if err := s.kubectl(ctx, "get", "events", "--field-selector=involvedObject.kind=HorizontalPodAutoscaler,reason=ScaleGuarded",
		"-o", "custom-columns=REASON:.reason,MESSAGE:.message"); err != nil {
		return err
	}
	s.say("Memory never came near its target, yet the plain HPA went to its maximum of %d. The labelled one followed the load.", twinMaximum)
	if err := t.reapply(ctx); err != nil {
		return err
	}
	if *chartFile == "" {
		return nil
	}
	return os.WriteFile(*chartFile, drawTrace(t.trace), 0o644) //nolint:gosec // The chart is documentation.
}

func (t *twins) setUp(ctx context.Context) error {
	if err := t.kubectl(ctx, "label", "namespace", t.namespace, "scalebridge.dev/guard=enabled", "scalebridge.dev/keep-count=enabled"); err != nil {
		return err
	}
	t.setLoad(twinReplicas)
	for _, namespace := range t.namespaces {
		if err := t.deploy(ctx, namespace); err != nil {
			return err
		}
	}
	return nil
}

func (t *twins) deploy(ctx context.Context, namespace string) error {
	if err := t.EnsureNamespace(ctx, namespace); err != nil {
		return err
	}
	controller, err := argo.Start(ctx, t.Config, namespace)
	if err != nil {
		return err
	}
	rollout, err := controller.Create(ctx, "web", twinReplicas, corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "web", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("100Mi")},
		}}}},
	})
	if err != nil {
		return err
	}
	t.rollouts = append(t.rollouts, rollout)
	if err := cluster.Poll(ctx, func(ctx context.Context) error {
		pods, err := t.Kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err == nil && countReady(pods.Items) != twinReplicas {
			return errors.New("the Rollout's pods are not ready")
		}
		return err
	}); err != nil {
		return err
	}
	return t.Apply(ctx, namespace, fmt.Sprintf(twinHPA, argo.APIVersion, argo.Kind, twinMaximum))
}

// reapply applies the manifest to both twins, and checks the count that each apply has stored.
func (t *twins) reapply(ctx context.Context) error {
	t.say("The manifest still says replicas: %d. It is applied again, with a new label, and each apply prints what it stored.", twinReplicas)
	for i, want := range [...]int32{twinReplicas, t.trace[len(t.trace)-1].guarded.replicas} {
		args := []string{"--namespace=" + t.namespaces[i], "apply", "--server-side", "--force-conflicts", "-f", "-", "-o=jsonpath={.metadata.labels.release} {.spec.replicas}"}
		t.say("$ kubectl %s '%s'", strings.Join(args[:len(args)-1], " "), args[len(args)-1])
		cmd := t.Kubectl(ctx, args...)
		cmd.Stdin, cmd.Stderr = strings.NewReader(fmt.Sprintf(twinManifest, argo.APIVersion, argo.Kind, twinReplicas)), os.Stderr
		stored, err := cmd.Output()
		if err != nil {
			return fmt.Errorf("kubectl apply: %w", err)
		}
		fmt.Println(string(stored))
		if string(stored) != fmt.Sprint("v2 ", want) {
			return fmt.Errorf("the apply in %s stored %q, want v2 with %d replicas", t.namespaces[i], stored, want)
		}
	}
	t.say("The load needs %d. The apply cut the plain twin to %d; the labelled one took the change and kept its count.", t.needed, twinReplicas)
	return nil
}

// setLoad gives each twin the CPU load that so many replicas carry at their target.
func (t *twins) setLoad(replicas int32) {
	t.needed = replicas
	for _, namespace := range t.namespaces {
		t.Metrics.SetLoad(namespace, metrics.Load{
			MilliCPU: int64(replicas) * 500, MemoryBytes: 52 << 20,
			// The canary gets the traffic as soon as it is ready.
			WeightLabel: argo.RoleLabel, Weights: map[string]float64{"stable": 0.001, "canary": 100},
		})
	}
}

func (t *twins) each(do func(argo.Rollout) error) error {
	return errors.Join(do(t.rollouts[0]), do(t.rollouts[1]))
}

const twinRow = "%6s  %6v  %8v  %6v  %8v  %6v%s\n"

// watch records the twins until they have been in the wanted state for two polls of the HPA. The
// zero twin stands for any state. It fails as soon as the guarded one has more than it should.
func (t *twins) watch(ctx context.Context, event string, plain, guarded twin) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	settled := time.Now()
	err := cluster.Poll(ctx, func(ctx context.Context) error {
		m, err := t.record(ctx, event)
		if err != nil {
			return err
		}
		event = ""
		if m.guarded.replicas > guarded.replicas {
			fail(fmt.Errorf("the guard let the count rise to %d, where %d would do", m.guarded.replicas, guarded.replicas))
		}
		if !m.guarded.near(guarded) || (m.plain != plain && plain != twin{}) {
			settled = time.Now()
		}
		if time.Since(settled) < 2*cluster.DefaultHPAPeriod {
			return fmt.Errorf("the twins are at %+v and %+v, want %+v and %+v", m.plain, m.guarded, plain, guarded)
		}
		return nil
	})
	if err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	return nil
}

// record adds the present to the trace, and prints a row if something was done or a count has changed.
func (t *twins) record(ctx context.Context, event string) (moment, error) {
	m := moment{at: time.Since(t.start), event: event, needed: t.needed}
	for i, state := range []*twin{&m.plain, &m.guarded} {
		scale, err := t.Scales.Scales(t.namespaces[i]).Get(ctx, schema.GroupResource{Group: "argoproj.io", Resource: "rollouts"}, "web", metav1.GetOptions{})
		if err != nil {
			return moment{}, err
		}
		*state = twin{scale.Spec.Replicas, scale.Status.Replicas}
	}
	var last moment
	if len(t.trace) > 0 {
		last = t.trace[len(t.trace)-1]
	}
	t.trace = append(t.trace, m)
	if event != "" {
		event = "  <- " + event
	}
	if event != "" || m.plain != last.plain || m.guarded != last.guarded {
		fmt.Printf(twinRow, fmt.Sprintf("%.1fs", m.at.Seconds()), m.needed, m.plain.replicas, m.plain.pods, m.guarded.replicas, m.guarded.pods, event)
	}
	return m, nil
}
