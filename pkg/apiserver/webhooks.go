package apiserver

import (
	"net/http"

	"scalebridge.dev/scalebridge/internal/webhook"
	"scalebridge.dev/scalebridge/pkg/admission/hpawebhook"
)

// webhooks returns, by path, the admission webhooks that the server answers. The kube-apiserver
// calls them without credentials, so anyone may reach these paths.
func (w *wiring) webhooks() map[string]http.Handler {
	handlers := map[string]http.Handler{}
	for _, hook := range []struct {
		enabled bool
		path    string
		handler http.Handler
	}{
		{true, "/webhooks/guard", webhook.Func(w.inPlace.Admit)},
		{true, "/webhooks/keep-count", webhook.Func(w.keeper.Admit)},
		{w.options.deploymentConfigs, hpawebhook.Path, hpawebhook.New(preferredConfigVersion(w.options))},
	} {
		if hook.enabled {
			handlers[hook.path] = hook.handler
		}
	}
	return handlers
}
