package apiserver

import (
	"net/http"

	genericapiserver "k8s.io/apiserver/pkg/server"
)

// drainConnections ends each connection with its next answer once the server is told to stop, so
// that the aggregator has moved to another replica before the rest are closed under it.
//
// Only HTTP/1.1 can say that with an answer, which is why it is the default. An HTTP/2 server ends a
// connection with a GOAWAY, and drops the requests that cross it on the wire. The aggregator cannot
// replay a body, so it fails the writes among them.
func drainConnections(config *genericapiserver.Config) {
	buildChain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericapiserver.Config) http.Handler {
		chain, stopping := buildChain(api, config), config.ShutdownInitiatedNotify()
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-stopping:
				if r.ProtoMajor == 1 {
					w.Header().Set("Connection", "close")
				}
			default:
			}
			chain.ServeHTTP(w, r)
		})
	}
}
