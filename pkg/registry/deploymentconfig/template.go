package deploymentconfig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/kube/memo"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	scaling "scalebridge.dev/scalebridge/pkg/apis/scalebridge/validation"
)

// hostTimeout leaves a write time to succeed without the host's answer.
const hostTimeout = 10 * time.Second

// validateTemplateOnHost has the host judge the ReplicationController that the template would
// become. Only a verdict on the template refuses it: a quota, a policy or an outage can pass, so
// they are warnings now, and a condition if they last.
func validateTemplateOnHost(ctx context.Context, host corev1client.CoreV1Interface, config *apps.DeploymentConfig) field.ErrorList {
	_, err := memo.Do(ctx, config.Spec.Template.String(), func() (*corev1.ReplicationController, error) { return nil, dryRun(ctx, host, config) })
	// The host looks for the name only after it has validated the object.
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	errs := scaling.Brief(templateErrors(err))
	if len(errs) == 0 {
		warning.AddWarning(ctx, "", "spec.template is stored unchecked, and may not roll out: a trial of its ReplicationController failed: "+
			strings.Join(strings.Fields(err.Error()), " "))
	}
	return errs
}

func dryRun(ctx context.Context, host corev1client.CoreV1Interface, config *apps.DeploymentConfig) error {
	trial := external(config)
	trial.Status.LatestVersion++
	rc, err := revisions.New(trial)
	if err != nil {
		return err
	}
	rc.TypeMeta, rc.OwnerReferences = metav1.TypeMeta{APIVersion: corev1.SchemeGroupVersion.String(), Kind: "ReplicationController"}, nil
	for container := range revisions.Containers(rc.Spec.Template) {
		if revisions.Blank(container.Image) && revisions.HasImageTrigger(trial.Spec.Triggers, container.Name) {
			container.Image = "set-by-trigger"
		}
	}
	// As JSON, an older host names the fields that it will drop.
	body, err := json.Marshal(rc)
	if err != nil {
		return err
	}
	result := host.RESTClient().Post().Namespace(rc.Namespace).Resource("replicationcontrollers").
		VersionedParams(&metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationWarn}, scheme.ParameterCodec).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).
		WarningHandlerWithContext(rest.NoWarnings{}).Timeout(hostTimeout).Do(ctx)
	for _, w := range result.Warnings() {
		// A warning about the metadata is about our ReplicationController, not about the config.
		if !strings.HasPrefix(w.Text, "metadata.") {
			warning.AddWarning(ctx, "", w.Text)
		}
	}
	return result.Error()
}

// templateErrors rebuilds the host's field errors. The template has the same path in both kinds.
func templateErrors(err error) field.ErrorList {
	var refusal *apierrors.StatusError
	if !errors.As(err, &refusal) || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil {
		return nil
	}
	var errs field.ErrorList
	for _, cause := range refusal.ErrStatus.Details.Causes {
		switch kind := field.ErrorType(cause.Type); {
		case strings.HasPrefix(cause.Field, "spec.template"):
			// The message begins with the words for its type, which Error puts there again.
			detail, typed := strings.CutPrefix(cause.Message, kind.String())
			if !typed {
				kind = field.ErrorTypeInvalid
			}
			errs = append(errs, &field.Error{Type: kind, Field: cause.Field, BadValue: field.OmitValueType{}, Detail: strings.TrimPrefix(detail, ": ")})
		case cause.Field == "metadata.annotations":
			errs = append(errs, field.Invalid(field.NewPath("spec"), field.OmitValueType{},
				fmt.Sprintf("is too large for the annotation in which each revision records it (%s); move data to a ConfigMap", cause.Message)))
		}
	}
	return errs
}
