// Package plainnumbers lets a mapping's expression be written as a plain number, as in
// `defaultReplicas: 1`. The fields are strings, to their Go types and to the schema by which
// server-side apply checks a body, so the number is quoted before either sees it.
package plainnumbers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/yaml"
)

// Filter must come after the limits on a body's size and shape.
func Filter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, known := request.RequestInfoFrom(r.Context())
		if known && r.ContentLength != 0 && hasMapping(info) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				http.Error(w, "reading the body: "+err.Error(), http.StatusBadRequest)
				return
			}
			body = quoted(body, strings.ToLower(r.Header.Get("Content-Type")))
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		next.ServeHTTP(w, r)
	})
}

func hasMapping(info *request.RequestInfo) bool {
	return info.Subresource == "" && slices.Contains([]string{"scaletargets", "scaleprofiles"}, info.Resource)
}

// Quote does for an object in JSON what Filter does for a request.
func Quote(object []byte) []byte { return quoted(object, "") }

// quoted returns the body as it came unless it has such a number. What is wrong with it is for the handler to say.
func quoted(body []byte, contentType string) []byte {
	if !bytes.Contains(body, []byte("mapping")) {
		return body
	}
	encoded := body
	if strings.Contains(contentType, "yaml") {
		encoded, _ = yaml.YAMLToJSONStrict(body) // Nothing decodes after an error.
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var document any
	if decoder.Decode(&document) != nil {
		return body
	}
	var q quoter
	if operations, ok := document.([]any); ok && strings.HasPrefix(contentType, string(types.JSONPatchType)) {
		for _, operation := range operations {
			if fields, ok := operation.(map[string]any); ok && fields["value"] != nil {
				fields["value"] = q.walk(fields["value"], strings.Split(fmt.Sprint(fields["path"]), "/")[1:])
			}
		}
	} else {
		q.walk(document, nil)
	}
	if !q.changed {
		return body
	}
	// JSON is YAML too, and what was decoded can be encoded.
	encoded, _ = json.Marshal(document)
	return encoded
}

type quoter struct{ changed bool }

func (q *quoter) walk(value any, path []string) any {
	if len(path) > 0 && path[0] != "spec" {
		return value
	}
	switch typed := value.(type) {
	case map[string]any:
		for name, child := range typed {
			typed[name] = q.walk(child, append(path, name))
		}
	case []any:
		for i, child := range typed {
			typed[i] = q.walk(child, path)
		}
	case json.Number, bool:
		if at := slices.Index(path, "mapping"); at >= 0 && at < len(path)-1 {
			q.changed = true
			return fmt.Sprint(typed)
		}
	}
	return value
}
