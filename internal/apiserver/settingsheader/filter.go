// Package settingsheader is the server's side of package settings.
package settingsheader

import (
	"net/http"

	"k8s.io/apiserver/pkg/endpoints/request"

	"scalebridge.dev/scalebridge/internal/hpa/settings"
)

// Filter answers a client that asks for the settings. It runs behind authorization and
// only for resources, so they reach nobody who could not read the same user names in a history.
func Filter(next http.Handler, encoded string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, ok := request.RequestInfoFrom(r.Context()); ok && info.IsResourceRequest && r.Header.Get(settings.Header) != "" {
			w.Header().Set(settings.Header, encoded)
		}
		next.ServeHTTP(w, r)
	})
}
