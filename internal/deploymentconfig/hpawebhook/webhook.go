// Package hpawebhook is the mutating admission webhook that mends stale scaleTargetRefs. It answers
// from the request alone, which is why anyone may call it.
package hpawebhook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/hparef"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
)

// Path is where the webhook is served.
const Path = "/webhooks/hpa-ref"

// New returns the webhook. It points references to a DeploymentConfig at configs. What else is wrong
// with an HPA is for the host to say.
func New(configs schema.GroupVersion) http.Handler {
	return webhook.Func(func(_ context.Context, request *admissionv1.AdmissionRequest) webhook.Mutation {
		// Every version of the HPA has its reference in this place.
		var hpa struct {
			Spec struct {
				ScaleTargetRef autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef"`
			} `json:"spec"`
		}
		if json.Unmarshal(request.Object.Raw, &hpa) != nil {
			return webhook.Mutation{}
		}
		ref := hpa.Spec.ScaleTargetRef
		mended, stale := hparef.Mend(ref.APIVersion, ref.Kind, configs.String())
		if !stale {
			return webhook.Mutation{}
		}
		return webhook.Mutation{
			Patch:    []webhook.Operation{webhook.Set("/spec/scaleTargetRef/apiVersion", mended)},
			Warnings: []string{fmt.Sprintf("spec.scaleTargetRef.apiVersion: %q serves no %s, so it was changed to %q; change the manifest too", ref.APIVersion, ref.Kind, mended)},
		}
	})
}
