package apiserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// refuseWrappingNumbers checks apply and strategic patches for a number that its field cannot
// hold. The library merges those two as maps and then casts without a check, so that a count of
// 4294967296 would be stored as 0. Every other write is decoded from JSON, which does check.
func refuseWrappingNumbers(config *genericapiserver.Config, scheme *runtime.Scheme) {
	typeOf := map[schema.GroupVersionResource]reflect.Type{}
	for kind, goType := range scheme.AllKnownTypes() {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		typeOf[resource] = goType
	}
	check := func(r *http.Request) error {
		info, ok := request.RequestInfoFrom(r.Context())
		if !ok || r.Method != http.MethodPatch || !isMergedAsMap(r.Header.Get("Content-Type")) {
			return nil
		}
		goType := typeOf[schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}]
		if goType == nil {
			return nil
		}
		if info.Subresource == "scale" {
			goType = reflect.TypeFor[autoscalingv1.Scale]()
		}
		// A body that is too large or unreadable is the handler's to refuse.
		patch, err := io.ReadAll(io.LimitReader(r.Body, config.MaxRequestBodyBytes+1))
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(patch), r.Body))
		if err != nil || int64(len(patch)) > config.MaxRequestBodyBytes {
			return nil
		}
		return numberOutOfRange(patch, goType)
	}

	buildChain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericapiserver.Config) http.Handler {
		return buildChain(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := check(r); err != nil {
				responsewriters.ErrorNegotiated(err, config.Serializer, schema.GroupVersion{Version: "v1"}, w, r)
				return
			}
			api.ServeHTTP(w, r)
		}), config)
	}
}

func isMergedAsMap(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	return mediaType == string(types.ApplyYAMLPatchType) || mediaType == string(types.StrategicMergePatchType)
}

// numberOutOfRange leaves every other fault of a patch to the handler, which says it better.
func numberOutOfRange(patch []byte, goType reflect.Type) error {
	asJSON, err := yaml.YAMLToJSON(patch)
	if err == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(asJSON, reflect.New(goType).Interface())
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if number, found := strings.CutPrefix(mismatch.Value, "number "); found {
			return apierrors.NewBadRequest(fmt.Sprintf("%s: Invalid value: %s: must be a whole number that fits in an %s", mismatch.Field, number, mismatch.Type.Kind()))
		}
	}
	return nil
}
