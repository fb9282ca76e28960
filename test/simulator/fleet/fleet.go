// Package fleet runs the server's real safe scale-in on a fake clock, against a model of one Deployment:
// its ReplicaSet, its pods in three zones, and the status of its HPA. Use it inside a synctest bubble.
package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// Namespace and Name are the Deployment's, and its HPA's.
	Namespace, Name = "shop", "web"
	// Zones is their number, and nodesPerZone that of their nodes.
	Zones, nodesPerZone = 3, 10
	// ControllerDelay is how long a change of the count takes to reach the pods.
	ControllerDelay = 250 * time.Millisecond
)

var (
	podsResource = corev1.SchemeGroupVersion.WithResource("pods")
	hpasResource = autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
)

func init() {
	// The fake host panics if a watch falls this far behind.
	watch.DefaultChanSize = 10000
}

// Config says how a Fleet starts.
type Config struct {
	// Label is the namespace's scalebridge.dev/scale-in, if it has one.
	Label    string
	Replicas int32
	// Annotations are those of the pod template.
	Annotations map[string]string
	// HPA is the spec of the HPA, but for its target.
	HPA autoscalingv2.HorizontalPodAutoscalerSpec
	// Startup is how long a pod that is added later takes to turn ready.
	Startup time.Duration
	// Read stands for the metrics APIs. Without it, no pod has a value.
	Read func(autoscalingv2.MetricSpec) hpametrics.Reading
	// Seed decides where a ReplicaSet's choice is left to chance.
	Seed uint64
}

// Faults are what can be wrong with the host.
type Faults struct {
	// NoPolicy has a patch of any annotation accepted.
	NoPolicy bool
	// Patch is the answer to a patch that is no dry run, Get to a read of the Scale, and Write to the server's write of it.
	Patch, Get, Write error
}

// A Fleet is safe for concurrent use.
type Fleet struct {
	Config
	t    *testing.T
	host *fake.Clientset

	mu       sync.Mutex
	random   *rand.Rand
	replicas int32
	// pods are by name, and are replaced, never changed.
	pods    map[string]*corev1.Pod
	created int
	version int
	hpa     *autoscalingv2.HorizontalPodAutoscaler
	faults  Faults
	object  metav1.ObjectMeta
	events  []string
	patches int
}

// New returns a Fleet whose pods are ready. No server runs yet.
func New(t *testing.T, config Config) *Fleet {
	f := &Fleet{Config: config, t: t, random: rand.New(rand.NewPCG(config.Seed, 0)), replicas: config.Replicas, pods: map[string]*corev1.Pod{}}
	f.hpa = &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: Name, UID: "hpa"}, Spec: config.HPA}
	f.hpa.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: Name}
	f.hpa.Spec.MaxReplicas = cmp.Or(f.hpa.Spec.MaxReplicas, 1000)
	f.host = fake.NewSimpleClientset(f.hpa, namespace(config.Label))
	f.host.PrependReactor("patch", "pods", f.patch)
	for range config.Replicas {
		f.add(0)
	}
	return f
}

func namespace(label string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace, Labels: map[string]string{scalebridgev1.ScaleInLabel: label}}}
}

func (f *Fleet) must(err error) {
	if err != nil {
		f.t.Error(err)
	}
}

// ZoneOf returns the zone of a node.
func ZoneOf(node string) string { return node[:1] }

// add places a pod as a scheduler does under a topology spread constraint: in the emptiest zone, on the emptiest node.
func (f *Fleet) add(startup time.Duration) {
	inZone, onNode := map[string]int{}, map[string]int{}
	for _, pod := range f.pods {
		inZone[ZoneOf(pod.Spec.NodeName)]++
		onNode[pod.Spec.NodeName]++
	}
	var nodes []string
	for _, i := range f.random.Perm(Zones * nodesPerZone) {
		nodes = append(nodes, fmt.Sprintf("%c%d", 'a'+i%Zones, i/Zones))
	}
	node := slices.MinFunc(nodes, func(a, b string) int { return cmp.Or(inZone[ZoneOf(a)]-inZone[ZoneOf(b)], onNode[a]-onNode[b]) })

	name := fmt.Sprintf("%s-%02d", Name, f.created)
	f.created++
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: Namespace, Name: name, UID: types.UID(fmt.Sprint(f.random.Uint64())), CreationTimestamp: metav1.Now(),
			Labels: map[string]string{"app": Name, appsv1.DefaultDeploymentUniqueLabelKey: "1"}, Annotations: maps.Clone(f.Annotations),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: Name + "-1", UID: "set", Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	start := func(pod *corev1.Pod) {
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}}
	}
	if startup == 0 {
		start(pod)
	} else {
		time.AfterFunc(startup, func() { f.Change(name, start) })
	}
	f.pods[name] = pod
	f.must(f.host.Tracker().Create(podsResource, pod, Namespace))
}

// Change updates a pod, and returns it as it then is. That is nil if it has gone.
func (f *Fleet) Change(name string, change func(*corev1.Pod)) *corev1.Pod {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.change(name, change)
}

func (f *Fleet) change(name string, change func(*corev1.Pod)) *corev1.Pod {
	pod := f.pods[name].DeepCopy()
	if pod != nil {
		f.version++
		change(pod)
		f.pods[name], pod.ResourceVersion = pod, strconv.Itoa(f.version)
		f.must(f.host.Tracker().Update(podsResource, pod, Namespace))
	}
	return pod
}

// Annotate is Change for one annotation.
func (f *Fleet) Annotate(name, key, value string) *corev1.Pod {
	return f.Change(name, func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) })
}

// Scale sets the count, as a person would.
func (f *Fleet) Scale(replicas int32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.scale(replicas)
}

func (f *Fleet) scale(replicas int32) {
	if replicas != f.replicas {
		f.replicas = replicas
		time.AfterFunc(ControllerDelay, f.reconcile)
	}
}

// reconcile is the ReplicaSet controller. It shares no code with the rules, so that each can check the other.
func (f *Fleet) reconcile() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.pods) < int(f.replicas) {
		f.add(f.Startup)
	}
	onNode := map[string]int{}
	for _, pod := range f.pods {
		onNode[pod.Spec.NodeName]++
	}
	rank := func(pod *corev1.Pod) []int {
		cost, _ := strconv.Atoi(pod.Annotations[corev1.PodDeletionCost])
		if pod.Status.Phase != corev1.PodRunning {
			return []int{0, cost}
		}
		readyFor := time.Since(pod.Status.Conditions[0].LastTransitionTime.Time)
		return []int{1, cost, -onNode[pod.Spec.NodeName], bits.Len64(uint64(readyFor))}
	}
	inOrder := slices.SortedFunc(maps.Values(f.pods), func(a, b *corev1.Pod) int { return cmp.Or(slices.Compare(rank(a), rank(b)), cmp.Compare(a.UID, b.UID)) })
	for _, pod := range inOrder[:len(inOrder)-int(f.replicas)] {
		delete(f.pods, pod.Name)
		f.must(f.host.Tracker().Delete(podsResource, Namespace, pod.Name))
	}
}

// Replicas returns the count.
func (f *Fleet) Replicas() int32 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.replicas
}

// Pod returns nil for one that has been deleted.
func (f *Fleet) Pod(name string) *corev1.Pod {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.pods[name]
}

// Pods returns those that have not been deleted, by name. Callers must not change them.
func (f *Fleet) Pods() []*corev1.Pod {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.pods), func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
}

// Events returns those on the Deployment, each as "Reason: message".
func (f *Fleet) Events() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.events)
}

// Patches counts the requests to patch a pod that exists, dry runs aside.
func (f *Fleet) Patches() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.patches
}

// Break replaces the faults.
func (f *Fleet) Break(faults Faults) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults = faults
}

// AnnotateDeployment sets an annotation of the workload itself.
func (f *Fleet) AnnotateDeployment(key, value string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.object.Annotations = map[string]string{key: value}
}

// Relabel changes the namespace's label.
func (f *Fleet) Relabel(label string) {
	f.must(f.host.Tracker().Update(corev1.SchemeGroupVersion.WithResource("namespaces"), namespace(label), ""))
	synctest.Wait()
}
