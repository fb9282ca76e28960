package guard

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

// ownersLifetime is how long the owners of a Deployment or StatefulSet are taken to stay as they are.
const ownersLifetime = 10 * time.Minute

type runnerKey struct {
	namespace string
	subject.Workload
}

// unownedRunners returns those runners of a workload's pods that are known to have no owner, and so are not the work of its operator.
func (g *Guard) unownedRunners(s *subject.Subject, w rules.Workload) (found []subject.Workload) {
	for _, runner := range w.UncertainRunners() {
		if unowned, known := g.unowned.Get(runnerKey{s.Object.Namespace, runner}); known && unowned.(bool) {
			found = append(found, runner)
		}
	}
	return found
}

// findUnownedRunners is unownedRunners, but first asks the host about the runners that it does not know, if the pods look like a rollout. A runner that cannot be read stays the workload's.
func (g *Guard) findUnownedRunners(ctx context.Context, s *subject.Subject, w rules.Workload) []subject.Workload {
	for _, runner := range w.UncertainRunners() {
		key := runnerKey{s.Object.Namespace, runner}
		if _, known := g.unowned.Get(key); known || !w.Shape().Inflates() {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, g.Timeout)
		resource, _ := meta.UnsafeGuessKindToResource(runner.WithVersion("v1"))
		object, err := g.Metadata.Resource(resource).Namespace(key.namespace).Get(ctx, runner.Name, metav1.GetOptions{})
		if cancel(); err != nil {
			g.unowned.Set(key, false, forbiddenLifetime)
		} else {
			g.unowned.Set(key, len(object.OwnerReferences) == 0, ownersLifetime)
		}
	}
	return g.unownedRunners(s, w)
}
