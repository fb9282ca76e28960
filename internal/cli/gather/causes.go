package gather

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/knative/serving"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// mostOwners bounds the requests for one HPA, since some operators give each pod an owner of its own.
const mostOwners = 32

// readCauses looks further where pods fail, or are too many or too few. What it may not read is left out.
func (g *Gatherer) readCauses(ctx context.Context, wanted []*diagnose.Facts) {
	failedCreates := sync.OnceValue(func() map[string][]*corev1.Event {
		return g.events(ctx, "reason=FailedCreate", (*corev1.Event).GetNamespace)
	})
	g.each("reading owners", wanted, func(facts *diagnose.Facts) {
		if selectorOf(facts) == nil || facts.PodsErr != nil {
			return
		}
		failing := slices.ContainsFunc(facts.Pods, pods.Failing)
		if failing && facts.Workload != nil {
			facts.KnativeRevisions = g.knativeRevisions(ctx, facts.Workload)
		}
		if failing || len(facts.Pods) > facts.WantedPods() {
			g.readOwners(ctx, facts)
		}
		if facts.LacksPods() {
			facts.FailedCreates = failedCreates()[facts.HPA.Namespace]
			for _, ref := range diagnose.LocalMembers(facts.Group()) {
				if workload := g.referent(ctx, facts.HPA.Namespace, ref); workload != nil {
					facts.Members = append(facts.Members, workload)
				}
			}
		}
	})
}

// readOwners gets each owner by name: a cluster has many times more ReplicaSets than are in use.
func (g *Gatherer) readOwners(ctx context.Context, facts *diagnose.Facts) {
	facts.Owners = map[types.UID]*unstructured.Unstructured{}
	asked := map[types.UID]bool{}
	if facts.Workload != nil {
		asked[facts.Workload.GetUID()] = true
	}
	for _, pod := range facts.Pods {
		for ref := diagnose.OwnerOf(pod); ref != nil && !asked[ref.UID] && len(asked) <= mostOwners; {
			asked[ref.UID] = true
			kind := g.served(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, ref.Kind)
			if kind == nil {
				break
			}
			owner, err := g.dynamic.Resource(kind.Resource).Namespace(pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
			if err != nil || owner.GetUID() != ref.UID {
				break
			}
			facts.Owners[ref.UID], ref = owner, diagnose.OwnerOf(owner)
		}
	}
}

func (g *Gatherer) knativeRevisions(ctx context.Context, workload *unstructured.Unstructured) []*unstructured.Unstructured {
	kind, configuration := g.served(serving.Group, "Revision"), workload.GetLabels()[serving.ConfigurationLabel]
	if kind == nil || configuration == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(g.collectionOf(ctx, *kind).byNamespace[workload.GetNamespace()]), func(revision *unstructured.Unstructured) bool {
		return revision.GetLabels()[serving.ConfigurationLabel] != configuration
	})
}
