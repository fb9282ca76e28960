package apiserver

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	apiregistrationclient "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"scalebridge.dev/scalebridge/pkg/apiserver/internal/certificates"
	"scalebridge.dev/scalebridge/pkg/apiserver/internal/registration"
)

const registrationPeriod = 10 * time.Second

// completeInstallation does what a manifest cannot, where the flags ask for it: it keeps the serving
// certificate, and registers the OpenShift group. It returns the tasks that go on doing so.
func completeInstallation(ctx context.Context, o *options, host *host) ([]func(context.Context), error) {
	aggregator, err := apiregistrationclient.NewForConfig(host.config)
	if err != nil {
		return nil, err
	}
	registrar := &registration.Registrar{
		APIServices: aggregator.APIServices(),
		Webhooks:    host.client.AdmissionregistrationV1().MutatingWebhookConfigurations(),
		Namespace:   o.namespace,
	}

	var tasks []func(context.Context)
	if o.tlsSecret != "" {
		keeper, err := certificates.NewKeeper(ctx, certificates.Config{
			Secrets:    host.client.CoreV1().Secrets(o.namespace),
			SecretName: o.tlsSecret,
			Host:       registrar.Host(),
			Validity:   o.tlsValidity,
			Publish:    registrar.PublishCABundle,
		})
		if err != nil {
			return nil, fmt.Errorf("--tls-secret: %w", err)
		}
		o.recommended.SecureServing.ServerCert.GeneratedCert = keeper
		tasks = append(tasks, keeper.Run)
	}
	if o.registerOpenShiftGroup {
		tend := registrar.WithdrawOpenShiftGroup
		if o.serveOpenShiftGroup {
			tend = registrar.RegisterOpenShiftGroup
		}
		tasks = append(tasks, func(ctx context.Context) { repeat(ctx, tend) })
	}
	return tasks, nil
}

// repeat logs an error once for as long as it lasts.
func repeat(ctx context.Context, tend func(context.Context) error) {
	var last string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		attempt, cancel := context.WithTimeout(ctx, reachTimeout)
		defer cancel()
		err := tend(attempt)
		if err != nil && err.Error() != last && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not tend the APIService of apps.openshift.io")
		}
		last = fmt.Sprint(err)
	}, registrationPeriod)
}
