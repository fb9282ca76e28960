// Package patchtypes checks the types of the values in a patch, where the library does not.
package patchtypes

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
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// Filter checks apply and strategic patches for a value that its field cannot hold.
// The library merges those two as maps and then casts without a check, so that a count of 4294967296
// would be stored as 0, and it answers 500 to a mistyped apply. Every other write is decoded from JSON.
func Filter(next http.Handler, scheme *runtime.Scheme, serializer runtime.NegotiatedSerializer, maxBodyBytes int64) http.Handler {
	typeOf := map[schema.GroupVersionResource]reflect.Type{}
	for kind, goType := range scheme.AllKnownTypes() {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		typeOf[resource] = goType
	}
	check := func(r *http.Request) error {
		info, ok := request.RequestInfoFrom(r.Context())
		mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
		patchType := types.PatchType(mediaType)
		mergedAsMaps := patchType == types.ApplyYAMLPatchType || patchType == types.StrategicMergePatchType
		if !ok || r.Method != http.MethodPatch || !mergedAsMaps {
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
		patch, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(patch), r.Body))
		if err != nil || int64(len(patch)) > maxBodyBytes {
			return nil
		}
		return checkTypes(patch, patchType, goType)
	}

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := check(r); err != nil {
			responsewriters.ErrorNegotiated(err, serializer, schema.GroupVersion{Version: "v1"}, w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// checkTypes refuses a patch for any value of the wrong type. The decoder reports only the first,
// so to let one pass would be to let all that follow it pass.
func checkTypes(patch []byte, patchType types.PatchType, goType reflect.Type) error {
	var err error
	if patchType == types.ApplyYAMLPatchType {
		patch, err = yaml.YAMLToJSON(patch)
	} else {
		patch, err = withoutDirectives(patch)
	}
	if err == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(patch, reflect.New(goType).Interface())
	}
	if err == nil {
		return nil
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok || mismatch.Field == "" {
		return apierrors.NewBadRequest(fmt.Sprintf("error decoding patch: %v", err))
	}
	return apierrors.NewBadRequest(fmt.Sprintf("%s: Invalid value: %.40s: must be %s", mismatch.Field, mismatch.Value, describeType(mismatch.Type)))
}

func describeType(goType reflect.Type) string {
	switch kind := goType.Kind(); kind {
	case reflect.Int32, reflect.Int64:
		return "a whole number that fits in an " + kind.String()
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		return "a list"
	default:
		return "a " + kind.String()
	}
}

// withoutDirectives leaves the values of a strategic patch. Keys such as $patch are of no field's type.
func withoutDirectives(patch []byte) ([]byte, error) {
	var parsed map[string]any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(patch, &parsed); err != nil {
		return nil, err
	}
	return json.Marshal(dropDirectives(parsed))
}

func dropDirectives(value any) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			// An item can be a directive for its list.
			if fields, ok := item.(map[string]any); ok && len(fields) == 1 && fields["$patch"] != nil {
				item = nil
			}
			value[i] = dropDirectives(item)
		}
	case map[string]any:
		for key, field := range value {
			if strings.HasPrefix(key, "$") {
				delete(value, key)
			} else {
				dropDirectives(field)
			}
		}
	}
	return value
}
