// Package drain lets a replica stop without failing a request.
package drain

import (
	"net/http"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"
)

// Filter moves the aggregator to another replica during the shutdown delay. It cannot
// replay a body, so it fails any write that it sends on a connection as that is being closed.
//
// Each answer therefore ends its connection. Only HTTP/1.1 can say that with an answer, which is
// why it is the default: an HTTP/2 server sends a GOAWAY, and drops the requests that cross it.
func Filter(next http.Handler, stopping <-chan struct{}, delay time.Duration) http.Handler {
	var first sync.Once
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The library shows its server only to requests.
		if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok {
			first.Do(func() { go closeSpareConnections(server, stopping, delay) })
		}
		select {
		case <-stopping:
			closeAfter(w, r)
		default:
		}
		next.ServeHTTP(w, r)
	})
}

// closeSpareConnections closes the connections that no request has needed for most of the delay.
// The library would do that just after it has ended all watches, when the burst of new ones makes
// the aggregator reach for them.
func closeSpareConnections(server *http.Server, stopping <-chan struct{}, delay time.Duration) {
	<-stopping
	time.Sleep(delay * 3 / 4)
	server.SetKeepAlivesEnabled(false)
}

// WithoutReuse ends the connection of a watch or a log with it. Its headers leave long before the server
// stops, so the aggregator would take the connection for its next write just as the server closes it.
// It needs the request's RequestInfo.
func WithoutReuse(next http.Handler, isLongRunning request.LongRunningRequestCheck) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, ok := request.RequestInfoFrom(r.Context()); ok && isLongRunning(r, info) {
			closeAfter(w, r)
		}
		next.ServeHTTP(w, r)
	})
}

func closeAfter(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
	}
}
