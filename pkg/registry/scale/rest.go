package scale

import (
	"context"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/dryrun"

	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/kube/stack"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// Config is what the scale subresources of all kinds share.
type Config struct {
	// Pipeline takes the writes of the Users who are autoscalers.
	Pipeline pipeline.Pipeline
	Users    *events.Users
	// StatusReplicas returns the status.replicas that an HPA is told.
	StatusReplicas func(context.Context, *State) int32
	// Keep returns the count of an object that is written whole. If that is not next's, it may have changed
	// next's metadata, and has warned the writer. current is nil in a creation.
	Keep func(ctx context.Context, current, next *State, manager string, dryRun bool) int32
}

// requestedChange returns the entry of a change as the request's user asks for it, and whether that is an autoscaler.
func (c *Config) requestedChange(ctx context.Context, from, to int32) (entry scalebridge.ScaleChange, autoscaler bool) {
	entry = scalebridge.ScaleChange{Time: metav1.Now().Rfc3339Copy(), From: from, To: to, Requested: to, Reason: scalebridge.ScaleReasonRequested}
	if requester, ok := request.UserFrom(ctx); ok {
		entry.User = requester.GetName()
	}
	return entry, c.Users.IsAutoscaler(entry.User)
}

// REST serves the scale subresource of one kind.
type REST struct {
	rest.TableConvertor
	config     *Config
	backend    Backend
	countPaths managedfields.ResourcePathMappings
}

var (
	_ rest.Patcher                  = &REST{}
	_ rest.Storage                  = &REST{}
	_ rest.GroupVersionKindProvider = &REST{}
	_ rest.GroupVersionAcceptor     = &REST{}
)

// NewREST returns the subresource for a backend. countPaths names, for every version in which the
// kind is served, the field whose managers own the count; an entry in any other version is dropped.
func NewREST(config *Config, backend Backend, countPaths managedfields.ResourcePathMappings) *REST {
	return &REST{
		TableConvertor: stored.Table[*autoscaling.Scale]{
			{Name: "Desired", Type: "integer", Description: "The desired count.", Cell: func(s *autoscaling.Scale) any { return int64(s.Replicas) }},
			{Name: "Available", Type: "integer", Description: "The replicas that exist.", Cell: func(s *autoscaling.Scale) any { return int64(s.StatusReplicas) }},
		},
		config:     config,
		backend:    backend,
		countPaths: countPaths,
	}
}

// New returns an empty Scale.
func (r *REST) New() runtime.Object { return &autoscaling.Scale{} }

// Destroy does nothing: the parent owns the storage.
func (r *REST) Destroy() {}

// GroupVersionKind is autoscaling/v1 Scale, under every group.
func (r *REST) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind {
	return autoscalingv1.SchemeGroupVersion.WithKind("Scale")
}

// AcceptsGroupVersion also admits the versions of Scale that old clients send.
func (r *REST) AcceptsGroupVersion(version schema.GroupVersion) bool {
	return slices.Contains(autoscaling.Versions(), version)
}

// Get returns an object's Scale.
func (r *REST) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	state, err := r.backend.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	scale := r.scaleOf(ctx, state)
	if stored.ByServer(ctx) {
		// A ScaleGroup recognises a rollout by its member's extra pods, which the guard hides from HPAs.
		scale.StatusReplicas = state.StatusReplicas
	}
	return scale, nil
}

// Update writes an object's count, and returns the Scale as it was stored. It never creates.
func (r *REST) Update(ctx context.Context, name string, objInfo rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	updateValidation rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	stack.Grow()
	w := &write{rest: r, request: objInfo, admit: updateValidation}
	if stored.ByServer(ctx) && pipeline.ReasonOfCorrection(options.FieldManager) != "" {
		w.author = options.FieldManager
	}
	dryRun := dryrun.IsDryRun(options.DryRun)
	tx, err := r.backend.Begin(ctx, name, dryRun)
	if err != nil {
		return nil, false, err
	}
	state, err := w.run(ctx, tx)
	if err != nil {
		return nil, false, err
	}
	w.report(ctx, state, dryRun)
	return r.scaleOf(ctx, state), false, nil
}

func (r *REST) scaleOf(ctx context.Context, state *State) *autoscaling.Scale {
	return &autoscaling.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         state.Object.Namespace,
			Name:              state.Object.Name,
			UID:               state.Object.UID,
			ResourceVersion:   state.Version,
			CreationTimestamp: state.Object.CreationTimestamp,
		},
		Replicas:       state.Replicas,
		StatusReplicas: r.config.StatusReplicas(ctx, state),
		Selector:       state.Selector.String(),
	}
}
