// Package targets reads and writes the counts that ScaleTargets stand for. A read comes from a watch
// of the target's kind and namespace while that is healthy, and from the host otherwise. A write is always
// checked against the live target.
package targets

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/client-go/dynamic"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/kube/watches"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned"
	informers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/scalebridge/v1"
)

// FieldManager is the name under which the server writes to targets, with a suffix inside a list.
const FieldManager = "scalebridge"

const (
	// readTimeout leaves an HPA's worker time for other targets.
	readTimeout = 10 * time.Second
	// writeTimeout outlasts the slowest admission webhook that a host allows.
	writeTimeout = 32 * time.Second
)

// Config is what a Client needs.
type Config struct {
	// Host is the cluster that holds the targets.
	Host    *rest.Config
	Kinds   *kinds.Resolver
	Pods    *pods.Cache
	Reviews authorizationclient.SelfSubjectAccessReviewInterface

	// Client and Informers reach the ScaleTargets and ScaleProfiles. The informers must not have started.
	Client    versioned.Interface
	Informers informers.Interface

	// Locks put the writes to a target in order, where that matters.
	Locks targetstatus.Locks
}

// Client reads and writes targets. Its reads are live until Run is called.
type Client struct {
	host     dynamic.Interface
	kinds    *kinds.Resolver
	pods     *pods.Cache
	locks    targetstatus.Locks
	mappings *mappings
	rights   *rights
	named    cache.TypedIndexer[*scalebridgev1.ScaleTarget]
	watches  *watches.Set[servedKind, *kindWatch]

	mu        sync.RWMutex
	listeners []func(cache.ObjectName)
}

// NewClient returns a Client that watches nothing yet.
func NewClient(config Config) (*Client, error) {
	registerMetrics()
	hostConfig := rest.CopyConfig(config.Host)
	hostConfig.WarningHandlerWithContext = relayWarnings{}
	host, err := newDynamicClient(hostConfig)
	if err != nil {
		return nil, fmt.Errorf("building a client for targets: %w", err)
	}
	c := &Client{
		host:     host,
		kinds:    config.Kinds,
		pods:     config.Pods,
		locks:    config.Locks,
		mappings: &mappings{config.Client.ScalebridgeV1().ScaleProfiles(), config.Informers.ScaleProfiles().Lister(), lru.New(compiledMappings)},
		rights:   newRights(config.Reviews),
	}
	c.watches = c.newWatches()
	return c, c.addHandlers(config.Informers)
}

// relayWarnings hands the host's warnings about a target to whoever made the request.
type relayWarnings struct{}

func (relayWarnings) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	warning.AddWarning(ctx, "", text)
}

// KindOf returns the kind that a reference names.
func KindOf(ref scalebridgev1.TargetReference) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
}
