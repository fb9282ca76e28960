// Package frontproxy makes a request that came through the host's aggregator cheap to
// authenticate and authorize, without trusting it any further than the library does.
package frontproxy

import (
	"context"
	"crypto/x509"
	"net/http"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"

	"scalebridge.dev/scalebridge/internal/kube/stack"
)

const (
	// trustFor is how long one check of the proxy's certificate stands, like the library's other caches.
	trustFor = 10 * time.Second
	// There is one entry for each connection of each kube-apiserver.
	remembered = 256
)

type proxiedKey struct{}

func proxied(ctx context.Context) bool { return ctx.Value(proxiedKey{}) != nil }

// proof is a certificate that was found to come from a set of authorities. A new CA bundle is a
// new pool, so replacing it ends every proof at once.
type proof struct {
	certificate *x509.Certificate
	roots       *x509.CertPool
}

// WithRecognition marks the requests whose client certificate is the front proxy's. The library
// checks that certificate's signature on every request, which costs more than answering it.
func WithRecognition(next http.Handler, config *authenticatorfactory.RequestHeaderConfig) http.Handler {
	accept := authenticator.RequestFunc(func(*http.Request) (*authenticator.Response, bool, error) { return nil, true, nil })
	verifier := x509request.NewDynamicCAVerifier(config.CAContentProvider.VerifyOptions, accept, config.AllowedClientNames)
	proofs := utilcache.NewLRUExpireCache(remembered)

	isProxy := func(req *http.Request) bool {
		options, ok := config.CAContentProvider.VerifyOptions()
		if !ok || req.TLS == nil || len(req.TLS.PeerCertificates) == 0 {
			return false
		}
		key := proof{req.TLS.PeerCertificates[0], options.Roots}
		if _, known := proofs.Get(key); known {
			return true
		}
		if _, ok, err := verifier.AuthenticateRequest(req); err != nil || !ok {
			return false
		}
		proofs.Add(key, nil, min(trustFor, time.Until(key.certificate.NotAfter)))
		return true
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if isProxy(req) {
			req = req.WithContext(context.WithValue(req.Context(), proxiedKey{}, true))
		}
		next.ServeHTTP(w, req)
	})
}

// Authenticator reads the user from the headers of a request that WithRecognition has marked, and
// leaves every other request to next.
func Authenticator(next authenticator.Request, config *authenticatorfactory.RequestHeaderConfig) authenticator.Request {
	headers := group.NewAuthenticatedGroupAdder(
		headerrequest.NewDynamic(config.UsernameHeaders, config.UIDHeaders, config.GroupHeaders, config.ExtraHeaderPrefixes))
	return authenticator.RequestFunc(func(req *http.Request) (*authenticator.Response, bool, error) {
		if proxied(req.Context()) {
			// This is the first of our code in the request's goroutine.
			stack.Grow()
			if response, ok, err := headers.AuthenticateRequest(req); ok {
				return response, true, err
			}
		}
		return next.AuthenticateRequest(req)
	})
}
