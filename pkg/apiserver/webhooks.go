package apiserver

import (
	"net/http"

	"scalebridge.dev/scalebridge/pkg/admission/hpawebhook"
)

// webhooks returns, by path, the admission webhooks that the server answers. The kube-apiserver
// calls them without credentials, so anyone may reach these paths.
func (w *wiring) webhooks() map[string]http.Handler {
	handlers := map[string]http.Handler{}
	for _, webhook := range []struct {
		enabled bool
		path    string
		handler http.Handler
	}{
		{w.options.deploymentConfigs, hpawebhook.Path, hpawebhook.New(preferredConfigVersion(w.options))},
	} {
		if webhook.enabled {
			handlers[webhook.path] = webhook.handler
		}
	}
	return handlers
}
