package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/cli/timeline"
	"scalebridge.dev/scalebridge/internal/scale/history"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

// Reach says how far back one source of a timeline goes.
type Reach struct {
	Name string `json:"name"`
	// Since is the time of the oldest that it has, and Limit says why it has nothing older.
	Since *metav1.Time `json:"since,omitempty"`
	Limit string       `json:"limit,omitempty"`
	// Error says why it could not be read.
	Error string `json:"error,omitempty"`
}

func (r *Reach) has(when time.Time) {
	if r.Since == nil || when.Before(r.Since.Time) {
		r.Since = new(metav1.NewTime(when))
	}
}

func (r Reach) failing(err error) Reach {
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

// Past reads what the cluster remembers of an HPA's count. What it cannot read is left out, and its Reach says so.
func (g *Gatherer) Past(ctx context.Context, facts *diagnose.Facts) (timeline.Sources, []Reach) {
	sources := facts.Past()
	revisions := g.readRevisions(ctx, facts, &sources)
	reaches := []Reach{g.readAllEvents(ctx, facts, &sources), revisions}
	switch {
	case facts.Scale == nil:
		err := cmp.Or(facts.TargetErr, facts.ScaleErr, errors.New("its kind or its Scale is not served"))
		reaches = append(reaches, Reach{Name: "the target"}.failing(err))
	case facts.Bridged != nil:
		reach := Reach{Name: "Scalebridge's history", Limit: fmt.Sprintf("it has the last %d changes", history.Length)}
		if reach.Since = sources.HistoryStart; len(sources.History) >= history.Length {
			reach.Since = &sources.History[len(sources.History)-1].Time
		}
		reaches = append(reaches, reach)
	}
	sources.Now = time.Now()
	return sources, reaches
}

// readAllEvents goes by names, which a workload keeps when it is created again.
func (g *Gatherer) readAllEvents(ctx context.Context, facts *diagnose.Facts, sources *timeline.Sources) Reach {
	type object struct{ kind, name string }
	ref := facts.HPA.Spec.ScaleTargetRef
	own := []object{{"HorizontalPodAutoscaler", facts.HPA.Name}, {ref.Kind, ref.Name}}
	if facts.Workload != nil {
		own = append(own, object{facts.Workload.GetKind(), facts.Workload.GetName()})
	}
	// A hold that fails says so only on itself. One that cannot be listed is left out.
	holds, _ := List[policyv1.ScaleHold](ctx, g.dynamic.Resource(policyv1.SchemeGroupVersion.WithResource("scaleholds")).Namespace(g.Namespace))
	for _, hold := range holds {
		if target := hold.Spec.TargetRef; target == nil || slices.Contains(own, object{target.Kind, target.Name}) {
			own = append(own, object{"ScaleHold", hold.Name})
		}
	}
	// Of a pod that is gone, only its name tells whose it was.
	isOwnPod := func(name string) bool {
		return slices.ContainsFunc(facts.Pods, func(pod *corev1.Pod) bool {
			return pod.Name == name || pod.GenerateName != "" && strings.HasPrefix(name, pod.GenerateName) && !strings.Contains(name[len(pod.GenerateName):], "-")
		})
	}
	reach := Reach{Name: "Events", Limit: "a cluster keeps them for about an hour, and drops some where they come fast"}
	sources.Events = nil
	err := eachItem(ctx, g.kube.CoreV1().Events(g.Namespace).List, func(event *corev1.Event) {
		about := object{event.InvolvedObject.Kind, event.InvolvedObject.Name}
		if slices.Contains(own, about) || timeline.IsOurs(event) && about.kind == "Pod" && isOwnPod(about.name) {
			first, _, _ := timeline.Span(event)
			sources.Events = append(sources.Events, event)
			reach.has(first)
		}
	})
	return reach.failing(err)
}

// revisionKinds are where workloads keep their revisions.
var revisionKinds = map[string]schema.GroupKind{
	"Deployment":       {Group: "apps", Kind: "ReplicaSet"},
	"Rollout":          {Group: "apps", Kind: "ReplicaSet"},
	"DeploymentConfig": {Kind: "ReplicationController"},
}

func (g *Gatherer) readRevisions(ctx context.Context, facts *diagnose.Facts, sources *timeline.Sources) Reach {
	reach := Reach{Name: "rollouts", Limit: "a workload keeps its last revisions, and a rollback makes no new one"}
	if facts.Workload == nil {
		return reach
	}
	name := cmp.Or(revisionKinds[facts.Workload.GetKind()], schema.GroupKind{Group: "apps", Kind: "ControllerRevision"})
	kind := g.served(name.Group, name.Kind)
	if kind == nil {
		return reach
	}
	all := g.collectionOf(ctx, *kind)
	for _, object := range all.byNamespace[facts.HPA.Namespace] {
		if !metav1.IsControlledBy(object, facts.Workload) {
			continue
		}
		r := timeline.Revision{Kind: kind.Kind, Name: object.GetName(), Number: diagnose.RevisionNumber(object.GetAnnotations()), Created: object.GetCreationTimestamp().Time}
		replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		if number, found, _ := unstructured.NestedInt64(object.Object, "revision"); found {
			r.Number = fmt.Sprint(number)
		}
		r.Replicas = int32(replicas)
		sources.Revisions = append(sources.Revisions, r)
		reach.has(r.Created)
	}
	return reach.failing(all.err)
}
