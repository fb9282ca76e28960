package storeidentity

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"
)

// Filter lets an answer that says what does not exist (a 404, a list, a watch) leave only if the
// store is verified, and answers 503 otherwise. Other answers cost no check while the store is well.
func (s *Store) Filter(next http.Handler, serializer runtime.NegotiatedSerializer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, ok := request.RequestInfoFrom(r.Context())
		if !ok || !info.IsResourceRequest {
			next.ServeHTTP(w, r)
			return
		}
		refuse := func(err error) {
			w.Header().Del("Content-Encoding")
			responsewriters.ErrorNegotiated(err, serializer, schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}, w, r)
		}

		available := s.available.Load()
		if info.Verb == "watch" || s.unreachable.Load() || s.replaced.Err() != nil {
			revision, err := s.verify(r.Context())
			if err != nil {
				refuse(unavailable(err))
				return
			}
			// A client that knew the previous store would wait in silence for revisions to catch up.
			from, _ := strconv.ParseInt(r.URL.Query().Get("resourceVersion"), 10, 64)
			if info.Verb == "watch" && from > revision {
				refuse(apierrors.NewResourceExpired(fmt.Sprintf("resourceVersion %d is not of this store, which is at %d; list again", from, revision)))
				return
			}
		}

		bounded := r
		if s.shared && info.Verb != "watch" && info.Subresource != "log" {
			// The request would otherwise wait for a quorum until it timed out, a minute later.
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(available, cancel)()
			bounded = r.WithContext(ctx)
		}

		next.ServeHTTP(responsewriter.WrapForHTTP1Or2(&checkedWriter{ResponseWriter: w, allow: func(code int) bool {
			isList := info.Verb == "list" && code == http.StatusOK
			mayLackQuorum := s.shared && code >= http.StatusInternalServerError
			if mayLackQuorum && available.Err() != nil {
				refuse(unavailable(errors.New("its etcd has no quorum")))
				return false
			}
			if code != http.StatusNotFound && !isList && !mayLackQuorum {
				return true
			}
			_, err := s.verify(r.Context())
			if err != nil {
				refuse(unavailable(err))
			}
			return err == nil
		}}), bounded)
	})
}

func unavailable(cause error) error {
	return apierrors.NewServiceUnavailable("Scalebridge cannot use its store: " + cause.Error())
}

// checkedWriter asks once, when the status is known, whether the response may be sent, and drops it if not.
type checkedWriter struct {
	http.ResponseWriter
	allow func(code int) bool

	asked, allowed bool
}

var _ responsewriter.UserProvidedDecorator = &checkedWriter{}

func (w *checkedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *checkedWriter) WriteHeader(code int) {
	if w.asked {
		return
	}
	if w.asked, w.allowed = true, w.allow(code); w.allowed {
		w.ResponseWriter.WriteHeader(code)
	}
}

func (w *checkedWriter) Write(body []byte) (int, error) {
	if w.WriteHeader(http.StatusOK); !w.allowed {
		return len(body), nil
	}
	return w.ResponseWriter.Write(body)
}
