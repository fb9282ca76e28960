package frontproxy

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	certutil "k8s.io/client-go/util/cert"
)

// selfSigned returns a certificate, and a CA bundle that trusts it.
func selfSigned(t *testing.T, name string) (*x509.Certificate, dynamiccertificates.CAContentProvider) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: name}, key)
	if err != nil {
		t.Fatal(err)
	}
	bundle, err := dynamiccertificates.NewStaticCAContent(name, pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: certificate.Raw}))
	if err != nil {
		t.Fatal(err)
	}
	return certificate, bundle
}

func TestOnlyTheProxysHeadersAreBelieved(t *testing.T) {
	proxy, proxyCA := selfSigned(t, "proxy")
	lookalike, _ := selfSigned(t, "proxy")
	misnamed, misnamedCA := selfSigned(t, "other")
	ca := &replaceable{proxyCA}
	none := headerrequest.StaticStringSlice(nil)
	config := &authenticatorfactory.RequestHeaderConfig{
		UsernameHeaders: headerrequest.StaticStringSlice{"X-Remote-User"}, UIDHeaders: none, GroupHeaders: none, ExtraHeaderPrefixes: none,
		AllowedClientNames: headerrequest.StaticStringSlice{"proxy"}, CAContentProvider: ca,
	}
	auth := Authenticator(authenticator.RequestFunc(func(*http.Request) (*authenticator.Response, bool, error) { return nil, false, nil }), config)
	var believed bool
	handler := WithRecognition(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		_, believed, _ = auth.AuthenticateRequest(req)
	}), config)

	for _, step := range []struct {
		name         string
		ca           dynamiccertificates.CAContentProvider
		certificates []*x509.Certificate
		want         bool
	}{
		{"the proxy", proxyCA, []*x509.Certificate{proxy}, true},
		{"the proxy again", proxyCA, []*x509.Certificate{proxy}, true},
		{"no certificate", proxyCA, nil, false},
		{"the same name from another CA", proxyCA, []*x509.Certificate{lookalike}, false},
		{"the proxy, just after its CA is replaced", misnamedCA, []*x509.Certificate{proxy}, false},
		{"a name that is not allowed", misnamedCA, []*x509.Certificate{misnamed}, false},
	} {
		ca.CAContentProvider = step.ca
		req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		req.Header.Set("X-Remote-User", "jane")
		req.TLS = &tls.ConnectionState{PeerCertificates: step.certificates}
		if handler.ServeHTTP(httptest.NewRecorder(), req); believed != step.want {
			t.Errorf("%s: believed is %t, want %t", step.name, believed, step.want)
		}
	}
}

type replaceable struct {
	dynamiccertificates.CAContentProvider
}

func TestABroadReviewAnswersOnlyForAProxiedScaleRequest(t *testing.T) {
	jane := &user.DefaultInfo{Name: "jane"}
	scale := authorizer.AttributesRecord{User: jane, Verb: "get", Namespace: "shop", Name: "web", Subresource: "scale", Path: "/web/scale"}
	direct := request.WithUser(request.WithRequestInfo(t.Context(), &request.RequestInfo{Path: scale.Path, Verb: scale.Verb}), jane)
	viaProxy := context.WithValue(direct, proxiedKey{}, true)
	object, policyQuestion := scale, scale
	object.Subresource, policyQuestion.Path = "", ""

	for name, test := range map[string]struct {
		ctx        context.Context
		attributes authorizer.AttributesRecord
		granted    string
		wantAsked  []string
	}{
		"a right in every namespace": {viaProxy, scale, "/", []string{"/"}},
		"a right in one namespace":   {viaProxy, scale, "shop/", []string{"/", "shop/"}},
		"a right by name":            {viaProxy, scale, "shop/web", []string{"/", "shop/", "shop/web"}},
		"no right":                   {viaProxy, scale, "", []string{"/", "shop/", "shop/web"}},
		"a direct request":           {direct, scale, "/", []string{"shop/web"}},
		"the object itself":          {viaProxy, object, "/", []string{"shop/web"}},
		"a policy's question":        {viaProxy, policyQuestion, "/", []string{"shop/web"}},
	} {
		var asked []string
		decision, _, _ := Authorizer(authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
			if asked = append(asked, a.GetNamespace()+"/"+a.GetName()); asked[len(asked)-1] == test.granted {
				return authorizer.DecisionAllow, "", nil
			}
			return authorizer.DecisionNoOpinion, "", nil
		})).Authorize(test.ctx, test.attributes)
		if diff := cmp.Diff(test.wantAsked, asked); diff != "" {
			t.Errorf("%s: reviews differ:\n%s", name, diff)
		}
		if want := test.wantAsked[len(test.wantAsked)-1] == test.granted; (decision == authorizer.DecisionAllow) != want {
			t.Errorf("%s: allowed is %t, want %t", name, !want, want)
		}
	}
}
