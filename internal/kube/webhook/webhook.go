// Package webhook serves mutating admission webhooks that never deny.
//
// The kube-apiserver calls them without credentials, so anyone who can reach the server can too. A
// [Func] must take its request for a claim: it may tell little, and act only on what it has checked.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
)

const (
	// MaxReviewBytes has room for an old and a new object of the largest size that etcd takes.
	MaxReviewBytes = 4 << 20
	// Timeout is how long the chart lets kube-apiserver wait for an answer.
	Timeout = time.Second
	// maxUIDBytes keeps an answer, which repeats the UID, too short for a caller to stall by not reading it.
	maxUIDBytes = 128
	// returnTrip is kept of the caller's time limit, after which it would ignore the answer.
	returnTrip = 200 * time.Millisecond
)

var reviewType = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Set returns the step that sets a field of an object, whether or not it is there.
func Set(pointer string, value any) Operation { return Operation{"add", pointer, value} }

// Test returns the step that fails a patch unless a field has a value.
func Test(pointer string, value any) Operation { return Operation{"test", pointer, value} }

// Mutation is the answer to a request. The zero value lets it through as it is.
type Mutation struct {
	Patch    []Operation
	Warnings []string
}

// Func is a webhook. Its context ends while there is still time to answer.
type Func func(ctx context.Context, request *admissionv1.AdmissionRequest) Mutation

// OverruledBy returns a webhook that does the work of two. Where both set a field, last has its way.
// That one is asked first, so that f cannot use up its time.
func (f Func) OverruledBy(last Func) Func {
	return func(ctx context.Context, request *admissionv1.AdmissionRequest) Mutation {
		overruling := last(ctx, request)
		mutation := f(ctx, request)
		return Mutation{Patch: slices.Concat(mutation.Patch, overruling.Patch), Warnings: slices.Concat(mutation.Warnings, overruling.Warnings)}
	}
}

func (f Func) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "POST an AdmissionReview", http.StatusMethodNotAllowed)
		return
	}
	var review admissionv1.AdmissionReview
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, MaxReviewBytes)).Decode(&review)
	if err == nil && review.Request == nil {
		err = errors.New("it has no request")
	} else if err == nil && len(review.Request.UID) > maxUIDBytes {
		err = fmt.Errorf("request.uid has more than %d bytes", maxUIDBytes)
	}
	if err != nil {
		http.Error(w, fmt.Sprintf("the body is not an AdmissionReview: %v", err), http.StatusBadRequest)
		return
	}

	ctx := r.Context()
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-returnTrip))
		defer cancel()
	}
	mutation := f(ctx, review.Request)
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Warnings: mutation.Warnings}
	if len(mutation.Patch) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, err = json.Marshal(mutation.Patch)
	}
	if err == nil {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		err = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: reviewType, Response: response})
	}
	if err != nil {
		klog.FromContext(ctx).V(2).Info("Could not answer the caller of a webhook", "err", err)
	}
}
