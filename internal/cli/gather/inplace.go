package gather

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/knative/serving"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// installName is that of the chart's webhook configuration, and of the server's Lease.
	installName = "scalebridge"
	// clockSkew is allowed between the user's machine and the server's.
	clockSkew = 10 * time.Second
)

var webhookLabels = map[string]string{
	"guard.scalebridge.dev": scalebridgev1.GuardLabel, "keep-count.scalebridge.dev": scalebridgev1.KeepCountLabel, "scale-in.scalebridge.dev": scalebridgev1.ScaleInLabel,
}

func (g *Gatherer) namespaces(ctx context.Context) (map[string]*corev1.Namespace, error) {
	client, found := g.kube.CoreV1().Namespaces(), map[string]*corev1.Namespace{}
	if g.Namespace == "" {
		return found, eachItem(ctx, client.List, func(namespace *corev1.Namespace) { found[namespace.Name] = namespace })
	}
	namespace, err := client.Get(ctx, g.Namespace, metav1.GetOptions{})
	if err == nil {
		found[g.Namespace] = namespace
	}
	return found, err
}

func (g *Gatherer) readNamespaces(ctx context.Context, wanted []*diagnose.Facts) {
	found, err := g.namespaces(ctx)
	for _, facts := range wanted {
		if facts.NamespaceErr = err; err == nil {
			facts.Namespace = found[facts.HPA.Namespace]
		}
	}
}

// readWebhooks goes by the server's APIService and its Lease, since to call a webhook takes a write.
func (g *Gatherer) readWebhooks(ctx context.Context) (hooks diagnose.Webhooks) {
	api, hasAPI := g.cluster.APIs[scalebridgev1.GroupName]
	hooks.Outage = api.Outage
	if g.served(serving.Group, "Revision") != nil {
		// The chart grants these rights only with that part.
		if _, err := g.kube.RbacV1().ClusterRoles().Get(ctx, installName+":knative", metav1.GetOptions{}); err == nil || apierrors.IsNotFound(err) {
			hooks.Retires = new(err == nil)
		}
	}
	config, err := g.kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, installName, metav1.GetOptions{})
	if err != nil {
		if !apierrors.IsNotFound(err) {
			hooks.Err = err
		}
		return hooks
	}
	for _, hook := range config.Webhooks {
		if label, ok := webhookLabels[hook.Name]; ok {
			hooks.Labels = append(hooks.Labels, label)
		}
		if service := hook.ClientConfig.Service; service != nil {
			hooks.ServiceNamespace = service.Namespace
		}
	}
	if hasAPI || len(hooks.Labels) == 0 {
		return hooks
	}
	switch lease, err := g.kube.CoordinationV1().Leases(hooks.ServiceNamespace).Get(ctx, installName, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err), err == nil && (ptr.Deref(lease.Spec.HolderIdentity, "") == "" || lease.Spec.RenewTime == nil):
		hooks.Outage = "no replica holds its Lease"
	case err != nil:
		hooks.Err = err
	case time.Since(lease.Spec.RenewTime.Time) > time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second+clockSkew:
		hooks.Outage = fmt.Sprintf("its Lease was last renewed %s ago", duration.HumanDuration(time.Since(lease.Spec.RenewTime.Time)))
	}
	return hooks
}
