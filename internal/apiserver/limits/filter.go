package limits

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"go.yaml.in/yaml/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"
	kjson "sigs.k8s.io/json"

	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

const (
	// MaxCopyBytes is how much the copy operations of one JSON patch may add.
	MaxCopyBytes = 64 << 10
	// maxMovedSteps is how much deeper its moves and copies could make an object.
	maxMovedSteps = 200

	// maxBodyBytes is the most that any handler reads.
	maxBodyBytes = 4 << 20
	// maxYAMLMarks bounds the nodes that parsing makes, each of which needs one of yamlMarks.
	maxYAMLMarks = 100_000
	yamlMarks    = ",:-?[{"

	// A request that is past one of these waits for a permit.
	largeBytes, largeValues = 64 << 10, 2_000
)

// Stored returns, as JSON, the object that a request is about.
type Stored func(ctx context.Context, info *request.RequestInfo) ([]byte, error)

type filter struct {
	next       http.Handler
	serializer runtime.NegotiatedSerializer
	getStored  Stored
	// resources limits the API, and nonResources the paths that anyone may call. Neither holds up the other.
	resources, nonResources *inFlightLimiter
}

// WithBodyLimits refuses a body that is past a limit before anything decodes it, lets only a few
// large ones in at a time, and shortens the errors of next.
func WithBodyLimits(next http.Handler, serializer runtime.NegotiatedSerializer, getStored Stored) http.Handler {
	return &filter{
		next: next, serializer: serializer, getStored: getStored,
		resources: newInFlightLimiter(maxLargeInFlight, maxLargePerCaller), nonResources: newInFlightLimiter(maxLargeInFlight, maxLargePerCaller),
	}
}

func (f *filter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info, known := request.RequestInfoFrom(r.Context())
	// The server's own controllers write back what is stored.
	if !known || r.Method == http.MethodGet || r.ContentLength == 0 || stored.ByServer(r.Context()) {
		f.next.ServeHTTP(w, r)
		return
	}
	permit := f.resources.permitFor(info.Namespace)
	if !info.IsResourceRequest {
		permit = f.nonResources.permitFor(addressOf(r))
	}
	defer permit.release()
	body, err := readBody(r, permit)
	if err == nil {
		err = f.check(r, info, body, permit)
	}
	if err != nil {
		responsewriters.ErrorNegotiated(err, f.serializer, schema.GroupVersion{Version: "v1"}, w, r)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	// A compressed error could not be shortened.
	r.Header.Del("Accept-Encoding")
	f.next.ServeHTTP(responsewriter.WrapForHTTP1Or2(&truncatingWriter{ResponseWriter: w}), r)
}

func readBody(r *http.Request, permit *permit) ([]byte, error) {
	var body bytes.Buffer
	_, err := body.ReadFrom(io.LimitReader(r.Body, largeBytes))
	if body.Len() == largeBytes {
		if err := permit.acquire(r.Context()); err != nil {
			return nil, err
		}
		body.Grow(int(min(max(r.ContentLength, 0), maxBodyBytes)))
		_, err = body.ReadFrom(io.LimitReader(r.Body, maxBodyBytes-largeBytes+1))
	}
	switch {
	case err != nil:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("reading the body: %v", err))
	case body.Len() > maxBodyBytes:
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", documented.text))
	}
	return body.Bytes(), nil
}

func (f *filter) check(r *http.Request, info *request.RequestInfo, body []byte, permit *permit) error {
	ctx, contentType := r.Context(), strings.ToLower(r.Header.Get("Content-Type"))
	var document *yaml.Node
	if strings.Contains(contentType, "yaml") && !json.Valid(body) {
		var err error
		if document, err = parseYAML(ctx, body, permit); err != nil {
			return err
		}
	}
	isPatch := strings.HasPrefix(contentType, string(types.JSONPatchType))
	measure := func(bound shape) (shape, *field.Error) {
		v := shapeValidator{bound: bound, patchesQuantity: isPatch && quantityPath.Match(body)}
		var fault *field.Error
		if document != nil {
			fault = v.yaml(document)
		} else {
			fault = v.json(body)
		}
		return v.shape, fault
	}

	bound := documented
	if !info.IsResourceRequest {
		// A webhook is sent two versions of someone else's object, and a user can be in many groups.
		bound = shape{entries: 100_000, values: 100_000, depth: 1_000, text: maxBodyBytes, vastQuantities: 100_000}
	}
	size, fault := measure(bound)
	isUpdate := info.Verb == "update" || info.Verb == "patch"
	if fault != nil && isUpdate && info.IsResourceRequest && info.Subresource != "scale" {
		if err := permit.acquire(ctx); err != nil {
			return err
		}
		// If it cannot be read, the documented limits stand.
		if current, err := f.getStored(ctx, info); err == nil {
			// What may grow is for admission to say, which sees each field beside its old self.
			present := measureStored(current)
			present.values += largeValues
			size, fault = measure(bound.admitting(present))
		}
	}
	if fault == nil && isPatch {
		fault = checkNesting(body)
	}
	switch {
	case fault != nil && size.depth > bound.depth:
		// That is the library's code for a body that is too deep to decode.
		return apierrors.NewBadRequest(fault.Error())
	case fault != nil:
		return apierrors.NewInvalid(schema.GroupKind{Group: info.APIGroup, Kind: info.Resource}, info.Name, field.ErrorList{fault})
	case size.values > largeValues || size.text > largeBytes:
		return permit.acquire(ctx)
	}
	return nil
}

// checkNesting refuses a JSON patch that could stack flat values into a deep one, which the library
// would encode once for each level.
func checkNesting(patch []byte) *field.Error {
	var operations []struct {
		Op   string `json:"op"`
		Path string `json:"path"`
	}
	// The handler reports a malformed patch.
	_ = kjson.UnmarshalCaseSensitivePreserveInts(patch, &operations)
	moved := 0
	for i, operation := range operations {
		steps := strings.Count(operation.Path, "/")
		if operation.Op == "move" || operation.Op == "copy" {
			moved += steps
		}
		if steps > documented.depth || moved > maxMovedSteps {
			return field.Forbidden(field.NewPath("patch").Index(i).Child("path"),
				fmt.Sprintf("a path may have %d steps, and those of all moves and copies %d together; split the patch", documented.depth, maxMovedSteps))
		}
	}
	return nil
}

func measureStored(document []byte) shape {
	v := shapeValidator{bound: unbounded}
	// Nothing is past that bound.
	_ = v.json(document)
	return v.shape
}

func parseYAML(ctx context.Context, body []byte, permit *permit) (*yaml.Node, error) {
	marks := 0
	for _, mark := range []byte(yamlMarks) {
		marks += bytes.Count(body, []byte{mark})
	}
	if marks > maxYAMLMarks {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("YAML may have at most %d of the characters %q; make it smaller, or send JSON", maxYAMLMarks, yamlMarks))
	}
	if marks > largeValues {
		if err := permit.acquire(ctx); err != nil {
			return nil, err
		}
	}
	var document yaml.Node
	if err := yaml.Unmarshal(body, &document); err != nil {
		return nil, apierrors.NewBadRequest("error decoding YAML: " + truncate(err.Error(), maxCauseBytes))
	}
	return &document, nil
}
