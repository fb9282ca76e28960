package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net"

	"scalebridge.dev/scalebridge/internal/apiserver/certificates"
)

// provideCertificate keeps a serving certificate in --tls-secret, or else signs one if the flags name none.
func (w *wiring) provideCertificate(ctx context.Context) error {
	o, serving := w.options, w.options.recommended.SecureServing
	if o.tlsSecret == "" {
		if err := serving.MaybeDefaultWithSelfSignedCerts("localhost", nil, []net.IP{net.IPv4(127, 0, 0, 1)}); err != nil {
			return fmt.Errorf("making a self-signed certificate: %w", err)
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	keeper, err := certificates.NewKeeper(ctx, certificates.Config{
		Secrets:    w.host.client.CoreV1().Secrets(o.namespace),
		SecretName: o.tlsSecret,
		Host:       w.registrar.Host(),
		Validity:   o.tlsValidity,
		Publish: func(ctx context.Context, bundle []byte) error {
			return errors.Join(w.hooks.PublishCABundle(ctx, bundle), w.registrar.PublishCABundle(ctx, bundle))
		},
	})
	if err != nil {
		return fmt.Errorf("--tls-secret: %w", err)
	}
	serving.ServerCert.GeneratedCert = keeper
	w.tasks = append(w.tasks, keeper.Run)
	return nil
}
