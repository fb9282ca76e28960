package keepcount

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

const (
	outcomeKept           = "kept"
	outcomeWouldKeep      = "would_keep"
	outcomeGivenBack      = "given_back"
	outcomeGiveBackFailed = "give_back_failed"

	// Past maxNamespaces, the rest share the series of otherNamespaces, a name that none can have.
	maxNamespaces   = 1000
	otherNamespaces = "_other"
)

var (
	outcomes = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "scalebridge_keep_count_writes_total",
		Help: "Writes whose count was kept or would have been, and counts that were given back or could not be. A write that is repeated counts once a minute.",
	}, []string{"namespace", "outcome"})
	uncalled = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "scalebridge_keep_count_webhook_uncalled",
		Help: "1 if the server's last dry run in a labelled namespace did not pass the keep-count webhook.",
	})

	named = struct {
		sync.Mutex
		sets.Set[string]
	}{Set: sets.New[string]()}
)

// RegisterMetrics adds the package's metrics to the server's.
func RegisterMetrics() {
	legacyregistry.MustRegister(outcomes, uncalled)
	outcomes.WithLabelValues(otherNamespaces, outcomeKept)
}

func countOutcome(namespace, outcome string) {
	named.Lock()
	defer named.Unlock()
	if !named.Has(namespace) && named.Len() >= maxNamespaces {
		namespace = otherNamespaces
	}
	named.Insert(namespace)
	outcomes.WithLabelValues(namespace, outcome).Inc()
}
