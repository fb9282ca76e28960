package gather

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	holdrules "scalebridge.dev/scalebridge/internal/hold/rules"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

// Holds returns the ScaleHolds of a namespace, or of all, that have not run their course. A cluster without the kind has none.
func Holds(ctx context.Context, client dynamic.Interface, namespace string) (holds []*policyv1.ScaleHold, _ error) {
	all, err := List[policyv1.ScaleHold](ctx, client.Resource(policyv1.SchemeGroupVersion.WithResource("scaleholds")).Namespace(namespace))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	for i := range all {
		if !holdrules.IsSpent(&all[i]) {
			holds = append(holds, &all[i])
		}
	}
	return holds, err
}

// readHolds finds those that it may: whoever can view an HPA can view its holds.
func (g *Gatherer) readHolds(ctx context.Context, wanted []*diagnose.Facts) {
	if _, served := g.cluster.APIs[policyv1.GroupName]; !served {
		return
	}
	holds, _ := Holds(ctx, g.dynamic, g.Namespace)
	byNamespace := map[string][]*policyv1.ScaleHold{}
	for _, hold := range holds {
		byNamespace[hold.Namespace] = append(byNamespace[hold.Namespace], hold)
	}
	for _, facts := range wanted {
		ref := facts.HPA.Spec.ScaleTargetRef
		scaled := &policyv1.WorkloadReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}
		for _, hold := range byNamespace[facts.HPA.Namespace] {
			if target := hold.Spec.TargetRef; target == nil || holdrules.NamesTheSame(target, scaled) {
				facts.Holds = append(facts.Holds, hold)
			}
		}
	}
}
