// Package hpametrics reads the present values of a HorizontalPodAutoscaler's metrics from the
// resource, custom and external metrics APIs, with the requests that the HPA itself makes.
//
// An HPA's status cannot stand in for this: it is one period old, and belongs to another number of pods.
package hpametrics

import (
	"context"
	"fmt"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	resourcev1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	resourceclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"
	customclient "k8s.io/metrics/pkg/client/custom_metrics"
	externalclient "k8s.io/metrics/pkg/client/external_metrics"
)

// requestTimeout ends a request that Read has stopped waiting for: the custom and external
// clients take no context. It is as long as the guard waits for a late answer.
const requestTimeout = 30 * time.Second

// Reader reads metrics from one cluster. It is safe for concurrent use.
type Reader struct {
	resource       resourceclient.PodMetricsesGetter
	custom         customclient.CustomMetricsClient
	customVersions customclient.AvailableAPIsGetter
	external       externalclient.ExternalMetricsClient
	mapper         meta.ResettableRESTMapper
}

// NewReader returns a Reader for the cluster. It makes no request.
func NewReader(config *rest.Config) (*Reader, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	// Not every metrics adapter speaks protobuf.
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	// A read that waited for a token would miss its deadline. Callers set the pace.
	config.QPS, config.RateLimiter = -1, nil

	apis, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("creating the discovery client: %w", err)
	}
	r := &Reader{
		customVersions: customclient.NewAvailableAPIsGetter(apis),
		mapper:         restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(apis)),
	}
	r.custom = customclient.NewForConfig(config, r.mapper, r.customVersions)
	if r.resource, err = resourceclient.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("creating the resource metrics client: %w", err)
	}
	if r.external, err = externalclient.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("creating the external metrics client: %w", err)
	}
	return r, nil
}

// Read reads all of the HPA's metrics at once, for the pods that the selector matches. It returns
// no later than ctx ends. A metric that failed, or had not arrived by then, has Err in its Reading.
func (r *Reader) Read(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, pods labels.Selector) Evidence {
	q := query{Reader: r, namespace: hpa.Namespace, pods: pods}
	// One list holds every resource of every container.
	q.podMetrics = sync.OnceValues(func() ([]resourcev1beta1.PodMetrics, error) { return q.listPodMetrics(ctx) })

	answers := make([]chan Reading, len(hpa.Spec.Metrics))
	for i, spec := range hpa.Spec.Metrics {
		answers[i] = make(chan Reading, 1)
		go func() { answers[i] <- q.read(spec) }()
	}
	readings := make([]Reading, len(answers))
	for i, answer := range answers {
		readings[i] = await(ctx, answer)
	}
	return Evidence{HPA: hpa, Readings: readings, Time: time.Now()}
}

func await(ctx context.Context, answer <-chan Reading) Reading {
	select {
	case reading := <-answer:
		return reading
	case <-ctx.Done():
	}
	// An answer that came while a slower one was awaited is still good.
	select {
	case reading := <-answer:
		return reading
	default:
		return Reading{Err: fmt.Errorf("the metrics API did not answer in time: %w", ctx.Err())}
	}
}
