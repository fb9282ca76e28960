// Package monitoring has the metrics by which the server is operated. The chart's alert rules read them.
package monitoring

import (
	"net/http"

	endpointmetrics "k8s.io/apiserver/pkg/endpoints/metrics"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"
	"k8s.io/component-base/metrics"
)

// scalableKinds bounds the labels: a request may name any resource.
var scalableKinds = map[string]string{
	"deploymentconfigs": "DeploymentConfig",
	"scaletargets":      "ScaleTarget",
	"scalegroups":       "ScaleGroup",
}

// Requests counts the requests to scale subresources.
type Requests struct {
	*metrics.CounterVec
}

// NewRequests returns a counter that is not registered yet.
func NewRequests() Requests {
	return Requests{metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "scalebridge_scale_requests_total",
		Help: "Authorized requests to a scale subresource, by kind, verb (read or write) and outcome.",
	}, []string{"kind", "verb", "outcome"})}
}

// Filter counts the requests that pass through it.
func (c Requests) Filter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, ok := request.RequestInfoFrom(r.Context())
		if !ok || info.Subresource != "scale" || scalableKinds[info.Resource] == "" {
			next.ServeHTTP(w, r)
			return
		}
		response := &endpointmetrics.ResponseWriterDelegator{ResponseWriter: w}
		next.ServeHTTP(responsewriter.WrapForHTTP1Or2(response), r)
		verb := "write"
		if r.Method == http.MethodGet {
			verb = "read"
		}
		c.WithLabelValues(scalableKinds[info.Resource], verb, outcome(response.Status())).Inc()
	})
}

func outcome(code int) string {
	switch {
	case code < http.StatusBadRequest:
		return "success"
	case code == http.StatusNotFound:
		return "not_found"
	case code == http.StatusConflict:
		return "conflict"
	case code < http.StatusInternalServerError:
		return "refused"
	case code == http.StatusServiceUnavailable:
		return "unavailable"
	default:
		return "error"
	}
}
