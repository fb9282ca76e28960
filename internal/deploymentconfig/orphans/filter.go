package orphans

import (
	"context"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/tools/cache"
)

// Filter hides from the garbage collector that a config is gone, while a ReplicationController still
// names it. The collector learns that in two ways: it gets the owner, or misses it in a new list.
// Its user differs between clusters, so it is known by asking for metadata only. Others get the truth.
func (s *Sweep) Filter(next http.Handler, serializer runtime.NegotiatedSerializer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, ok := request.RequestInfoFrom(r.Context())
		if s.done() || !ok || info.Resource != "deploymentconfigs" || !strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata") {
			next.ServeHTTP(w, r)
			return
		}
		refuse := func(err error) {
			responsewriters.ErrorNegotiated(err, serializer, schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}, w, r)
		}
		owned, query := s.owned.Load(), r.URL.Query()
		names := func(d dependent) bool { return d.rc.Namespace == info.Namespace && d.owner.Name == info.Name }
		mayBeOwner := owned == nil || slices.ContainsFunc(*owned, names)
		// A list that failed would stop the collector for the whole cluster.
		everything := owned != nil && info.Namespace == "" && query.Get("labelSelector") == "" && query.Get("fieldSelector") == ""

		switch {
		case info.Verb == "get" && mayBeOwner:
			refuse(apierrors.NewServiceUnavailable("ReplicationControllers may belong to a lost DeploymentConfig of this name, and the server has not been allowed to orphan them"))
		case info.Verb == "watch" && everything && query.Get("sendInitialEvents") == "true":
			// An informer then falls back to a list.
			refuse(apierrors.NewBadRequest("sendInitialEvents is not available now; list, and then watch"))
		case info.Verb == "list" && everything:
			if list, err := s.listWithOwnersOf(r.Context(), *owned); err != nil {
				refuse(err)
			} else {
				responsewriters.WriteRawJSON(http.StatusOK, list, w)
			}
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// listWithOwnersOf returns the metadata of all stored configs, and of the forgotten ones whose names are free.
func (s *Sweep) listWithOwnersOf(ctx context.Context, owned []dependent) (*metav1.PartialObjectMetadataList, error) {
	stored, err := s.Configs.List(request.WithNamespace(ctx, metav1.NamespaceAll), &internalversion.ListOptions{})
	if err != nil {
		return nil, err
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadataList"))
	list.ResourceVersion = stored.(metav1.ListInterface).GetResourceVersion()
	listed := map[cache.ObjectName]bool{}
	add := func(config metav1.Object) {
		if name := cache.MetaObjectToName(config); !listed[name] {
			listed[name] = true
			list.Items = append(list.Items, *meta.AsPartialObjectMetadata(config))
		}
	}
	err = meta.EachListItem(stored, func(config runtime.Object) error {
		add(config.(metav1.Object))
		return nil
	})
	for _, d := range owned {
		add(&metav1.ObjectMeta{Namespace: d.rc.Namespace, Name: d.owner.Name, UID: d.owner.UID, ResourceVersion: list.ResourceVersion})
	}
	return list, err
}
