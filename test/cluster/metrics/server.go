// Package metrics stands in for metrics-server and for a custom and an external
// metrics adapter. It answers from a model of the load in each namespace.
package metrics

import (
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corelisters "k8s.io/client-go/listers/core/v1"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

var (
	resourceAPI = metricsv1beta1.SchemeGroupVersion
	customAPI   = customv1beta2.SchemeGroupVersion
	externalAPI = externalv1beta1.SchemeGroupVersion
)

// APIs lists what a Server needs an APIService for.
func APIs() []schema.GroupVersion { return []schema.GroupVersion{resourceAPI, customAPI, externalAPI} }

// A Fault spoils the answers for one namespace. The zero value is no fault.
type Fault struct {
	// User limits the fault to one caller, so that, say, the HPA still has
	// metrics while Scalebridge has none. Empty means everyone.
	User string
	// Delay holds each answer back.
	Delay time.Duration
	// Down answers 503.
	Down bool
	// Once ends the fault with the first answer that it spoils.
	Once bool
}

// Server is the http.Handler of the three APIs. It belongs behind the
// aggregator, which has authorized the caller and names it in a header.
type Server struct {
	http.Handler
	pods corelisters.PodLister

	mu     sync.Mutex
	loads  map[string][]Load
	faults map[string]Fault
	// next has the loads that wait for a user's read of a namespace.
	next map[reader][]Load
}

type reader struct{ namespace, user string }

// NewServer returns a Server with no load anywhere.
func NewServer(pods corelisters.PodLister) *Server {
	mux := http.NewServeMux()
	s := &Server{Handler: mux, pods: pods, loads: map[string][]Load{}, faults: map[string]Fault{}, next: map[reader][]Load{}}
	route := func(api schema.GroupVersion, path string, answer answerFunc) {
		mux.Handle("GET /apis/"+api.String()+"/namespaces/{namespace}/"+path, s.serve(answer))
	}
	route(resourceAPI, "pods", s.podUsage)
	route(customAPI, "pods/*/{metric}", s.podsMetric)
	route(customAPI, "{resource}/{name}/{metric}", objectMetric)
	route(customAPI, "metrics/{metric}", objectMetric)
	route(externalAPI, "{metric}", externalMetric)

	discover := func(api schema.GroupVersion, name, kind, verb string) {
		mux.HandleFunc("GET /apis/"+api.String(), func(w http.ResponseWriter, _ *http.Request) {
			write(w, http.StatusOK, &metav1.APIResourceList{
				TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
				GroupVersion: api.String(),
				APIResources: []metav1.APIResource{{Name: name, Kind: kind, Namespaced: true, Verbs: []string{verb}}},
			})
		})
	}
	// Clients take an empty group for a broken one, so each lists something.
	discover(resourceAPI, "pods", "PodMetrics", "list")
	discover(customAPI, "pods/requests", "MetricValueList", "get")
	discover(externalAPI, "queue-length", "ExternalMetricValueList", "get")
	return s
}

// SetLoad replaces the loads of a namespace. The caller must not change their
// maps afterwards.
func (s *Server) SetLoad(namespace string, loads ...Load) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loads[namespace] = loads
}

// SetLoadAtNextRead is SetLoad at the moment of a user's next read, so that nobody sees the loads before that user.
func (s *Server) SetLoadAtNextRead(namespace, user string, loads ...Load) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next[reader{namespace, user}] = loads
}

// SetFault replaces the fault of a namespace.
func (s *Server) SetFault(namespace string, fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[namespace] = fault
}

// Fault returns the fault that a namespace has now.
func (s *Server) Fault(namespace string) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.faults[namespace]
}

type answerFunc func(r *http.Request, loads []Load) (runtime.Object, error)

func (s *Server) serve(answer answerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		by := reader{r.PathValue("namespace"), r.Header.Get("X-Remote-User")}
		if next, waits := s.next[by]; waits {
			s.loads[by.namespace] = next
			delete(s.next, by)
		}
		loads, fault := s.loads[by.namespace], s.faults[by.namespace]
		spoiled := fault.User == "" || fault.User == by.user
		if spoiled && fault.Once {
			delete(s.faults, by.namespace)
		}
		s.mu.Unlock()
		if spoiled {
			select {
			case <-time.After(fault.Delay):
			case <-r.Context().Done():
				return
			}
			if fault.Down {
				writeError(w, apierrors.NewServiceUnavailable("the metrics API is down"))
				return
			}
		}
		obj, err := answer(r, loads)
		if err != nil {
			writeError(w, err)
			return
		}
		write(w, http.StatusOK, obj)
	}
}

func writeError(w http.ResponseWriter, err error) {
	statusErr, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		statusErr = apierrors.NewBadRequest(err.Error())
	}
	status := statusErr.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	write(w, int(status.Code), &status)
}

func write(w http.ResponseWriter, code int, obj runtime.Object) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(obj) // It fails only if the caller has gone.
}
