package gather

import (
	"context"
	"sync"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
)

// aggregatedTimeout bounds a request to an aggregated server, which may hang without being marked unavailable.
const aggregatedTimeout = 10 * time.Second

// collection holds all objects of one kind in the scope.
type collection struct {
	objects     map[types.NamespacedName]*unstructured.Unstructured
	byNamespace map[string][]*unstructured.Unstructured
	err         error
	// scaleOf derives an object's Scale, or returns nil if only its subresource can tell.
	scaleOf func() scaleFunc
}

func (g *Gatherer) collectionOf(ctx context.Context, kind diagnose.Kind) *collection {
	g.mu.Lock()
	load := g.collections[kind]
	if load == nil {
		load = sync.OnceValue(func() *collection {
			c := &collection{
				objects:     map[types.NamespacedName]*unstructured.Unstructured{},
				byNamespace: map[string][]*unstructured.Unstructured{},
				scaleOf:     sync.OnceValue(func() scaleFunc { return g.scaleFuncOf(ctx, kind) }),
			}
			c.err = eachItem(ctx, g.dynamic.Resource(kind.Resource).Namespace(g.Namespace).List, func(object *unstructured.Unstructured) {
				namespace := object.GetNamespace()
				c.objects[types.NamespacedName{Namespace: namespace, Name: object.GetName()}] = object
				c.byNamespace[namespace] = append(c.byNamespace[namespace], object)
			})
			return c
		})
		g.collections[kind] = load
	}
	g.mu.Unlock()
	return load()
}

// object finds an object in its kind's list. A user who may not list may still be allowed to get it.
func (g *Gatherer) object(ctx context.Context, kind *diagnose.Kind, namespace, name string) (*unstructured.Unstructured, error) {
	c := g.collectionOf(ctx, *kind)
	switch object := c.objects[types.NamespacedName{Namespace: namespace, Name: name}]; {
	case object != nil:
		return object, nil
	case c.err == nil:
		return nil, apierrors.NewNotFound(kind.Resource.GroupResource(), name)
	case apierrors.IsForbidden(c.err) || apierrors.IsMethodNotSupported(c.err):
		return g.dynamic.Resource(kind.Resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	default:
		return nil, c.err
	}
}

// served returns a namespaced kind whose group answers, or nil.
func (g *Gatherer) served(group, name string) *diagnose.Kind {
	if kind := g.kindOf(group, name); kind != nil && kind.Namespaced && g.cluster.APIs[group].Outage == "" {
		return kind
	}
	return nil
}

func (g *Gatherer) readTarget(ctx context.Context, facts *diagnose.Facts) {
	ref, namespace := facts.HPA.Spec.ScaleTargetRef, facts.HPA.Namespace
	group := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group
	if facts.Kind = g.kindOf(group, ref.Kind); facts.Kind == nil {
		facts.Lookalikes = g.lookalikes(ref)
	}
	kind := g.served(group, ref.Kind)
	if kind == nil {
		return
	}
	facts.Target, facts.TargetErr = g.object(ctx, kind, namespace, ref.Name)
	facts.Siblings = g.collectionOf(ctx, *kind).byNamespace[namespace]
	if apierrors.IsNotFound(facts.TargetErr) || kind.ScaleVersion == "" {
		return
	}
	if facts.TargetErr != nil && !apierrors.IsForbidden(facts.TargetErr) && !g.live(facts) {
		facts.ScaleErr = facts.TargetErr // Asking once for each HPA would only repeat the failure.
		return
	}
	if facts.Target != nil {
		kind = g.ownView(ctx, facts, kind)
		facts.Workload = facts.Target
		g.readBridged(ctx, facts)
		if !g.live(facts) {
			facts.Scale = g.collectionOf(ctx, *kind).scaleOf()(facts.Target)
		}
	}
	if facts.Scale == nil {
		facts.Scale, facts.ScaleErr = g.getScale(ctx, facts.Kind, namespace, ref.Name)
	}
}

// ownView replaces OpenShift's view of a DeploymentConfig with ours, which has its history, if we are who serves it.
func (g *Gatherer) ownView(ctx context.Context, facts *diagnose.Facts, kind *diagnose.Kind) *diagnose.Kind {
	if kind.Resource.Group != openshiftappsv1.GroupName {
		return kind
	}
	own := g.served(appsv1.GroupName, kind.Kind)
	if own == nil {
		return kind
	}
	config, err := g.object(ctx, own, facts.HPA.Namespace, facts.Target.GetName())
	if err != nil || config.GetUID() != facts.Target.GetUID() {
		return kind
	}
	facts.Target = config
	return own
}

func (g *Gatherer) getScale(ctx context.Context, kind *diagnose.Kind, namespace, name string) (*autoscalingv1.Scale, error) {
	ctx, cancel := context.WithTimeout(ctx, aggregatedTimeout)
	defer cancel()
	return scaleclient.Get(ctx, g.dynamic.Resource(kind.Resource).Namespace(namespace), name)
}
