package registration

import (
	"bytes"
	"context"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// PublishCABundle puts a bundle into each webhook that leads to the server. Every replica may call it.
func (r *Registrar) PublishCABundle(ctx context.Context, bundle []byte) error {
	r.bundle.Store(&bundle)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		configuration, err := r.config.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
		if r.setBundle(configuration.Webhooks, bundle, func(old []byte) bool { return !bytes.Equal(old, bundle) }) {
			if configuration, err = r.update(ctx, configuration); err != nil {
				return err
			}
		}
		return r.disown(ctx, configuration)
	})
}

// restoreBundle fills in only a missing bundle, since another may be from a replica that has renewed the CA.
func (r *Registrar) restoreBundle(hooks []admissionregistrationv1.MutatingWebhook) (changed bool) {
	bundle := r.bundle.Load()
	return bundle != nil && r.setBundle(hooks, *bundle, func(old []byte) bool { return len(old) == 0 })
}

func (r *Registrar) setBundle(hooks []admissionregistrationv1.MutatingWebhook, bundle []byte, replaces func(old []byte) bool) (changed bool) {
	for i := range hooks {
		client := &hooks[i].ClientConfig
		if s := client.Service; s != nil && s.Name == name && s.Namespace == r.config.Namespace && replaces(client.CABundle) {
			client.CABundle, changed = bundle, true
		}
	}
	return changed
}
