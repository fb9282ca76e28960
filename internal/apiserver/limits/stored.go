package limits

import (
	"context"

	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// StoredAt reads objects from the server that config reaches.
func StoredAt(config *rest.Config) Stored {
	client := discovery.NewDiscoveryClientForConfigOrDie(config).RESTClient()
	return func(ctx context.Context, info *request.RequestInfo) ([]byte, error) {
		return client.Get().AbsPath(info.APIPrefix, info.APIGroup, info.APIVersion).
			NamespaceIfScoped(info.Namespace, info.Namespace != "").Resource(info.Resource).Name(info.Name).DoRaw(ctx)
	}
}
