package hpawebhook

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/kube/webhook"
)

func TestTheWebhookRefusesNoHPAAndSurvivesAnyBody(t *testing.T) {
	review := func(object string) string {
		return `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"u","object":` + object + `}}`
	}
	const untouched = `"response":{"uid":"u","allowed":true}`
	for _, tc := range []struct {
		method, body string
		code         int
		want         string
	}{
		{http.MethodPost, review(`{"spec":{"scaleTargetRef":{"kind":"DeploymentConfig"}}}`), http.StatusOK, `changed to \"apps.scalebridge.dev/v1\"`},
		{http.MethodPost, review(`{"spec":{"scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment"}}}`), http.StatusOK, untouched},
		{http.MethodPost, review(`{"spec":[]}`), http.StatusOK, untouched},
		{http.MethodPost, review(`null`), http.StatusOK, untouched},
		{http.MethodPost, `{}`, http.StatusBadRequest, "no request"},
		{http.MethodPost, `<xml/>`, http.StatusBadRequest, "not an AdmissionReview"},
		{http.MethodPost, review(`"` + strings.Repeat("x", webhook.MaxReviewBytes) + `"`), http.StatusBadRequest, "too large"},
		{http.MethodGet, "", http.StatusMethodNotAllowed, "POST"},
	} {
		answer := httptest.NewRecorder()
		New(schema.GroupVersion{Group: "apps.scalebridge.dev", Version: "v1"}).
			ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), tc.method, Path, strings.NewReader(tc.body)))
		if answer.Code != tc.code || !strings.Contains(answer.Body.String(), tc.want) {
			t.Errorf("%s %.150s: got %d %s", tc.method, tc.body, answer.Code, answer.Body)
		}
	}
}
