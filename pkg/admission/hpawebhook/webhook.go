// Package hpawebhook is the mutating admission webhook that mends stale scaleTargetRefs. It answers
// from the request alone, which is why anyone may call it.
package hpawebhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/pkg/scaling/hparef"
)

// Path is where the webhook is served.
const Path = "/webhooks/hpa-ref"

// maxReviewBytes has room for an old and a new object of the largest size that etcd takes.
const maxReviewBytes = 4 << 20

type webhook struct {
	configAPIVersion string
}

// New returns the webhook. It points references to a DeploymentConfig at configs.
func New(configs schema.GroupVersion) http.Handler {
	return webhook{configAPIVersion: configs.String()}
}

func (h webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "POST an AdmissionReview", http.StatusMethodNotAllowed)
		return
	}
	var review admissionv1.AdmissionReview
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReviewBytes)).Decode(&review)
	if err == nil && review.Request == nil {
		err = errors.New("it has no request")
	}
	if err != nil {
		http.Error(w, fmt.Sprintf("the body is not an AdmissionReview: %v", err), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	if err := json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: h.review(review.Request)}); err != nil {
		klog.FromContext(r.Context()).V(2).Info("The caller of the webhook went away", "err", err)
	}
}

// review allows everything: what is wrong with an HPA is for the host to say.
func (h webhook) review(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	// Every version of the HPA has its reference in this place.
	var hpa struct {
		Spec struct {
			ScaleTargetRef autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef"`
		} `json:"spec"`
	}
	if json.Unmarshal(request.Object.Raw, &hpa) != nil {
		return response
	}
	ref := hpa.Spec.ScaleTargetRef
	mended, stale := hparef.Mend(ref.APIVersion, ref.Kind, h.configAPIVersion)
	if !stale {
		return response
	}
	// "add" also replaces. The value is from our table, never from the request.
	response.Patch = fmt.Appendf(nil, `[{"op":"add","path":"/spec/scaleTargetRef/apiVersion","value":%q}]`, mended)
	response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	response.Warnings = []string{fmt.Sprintf("spec.scaleTargetRef.apiVersion: %q serves no %s, so it was changed to %q; change the manifest too", ref.APIVersion, ref.Kind, mended)}
	return response
}
