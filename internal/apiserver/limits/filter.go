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
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"
	kjson "sigs.k8s.io/json"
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

	// A request that is past one of these waits for a turn.
	lightBytes, lightValues = 64 << 10, 2_000
)

// Stored returns, as JSON, the object that a request is about.
type Stored func(ctx context.Context, info *request.RequestInfo) ([]byte, error)

type filter struct {
	next       http.Handler
	serializer runtime.NegotiatedSerializer
	stored     Stored
	// turns are for the API, and openTurns for the paths that anyone may call. Neither holds up the other.
	turns, openTurns *turns
}

// WithBodyLimits refuses a body that is past a limit before anything decodes it, lets only a few
// large ones in at a time, and shortens the errors of next.
func WithBodyLimits(next http.Handler, serializer runtime.NegotiatedSerializer, stored Stored) http.Handler {
	return &filter{next: next, serializer: serializer, stored: stored, turns: newTurns(allTurns, turnsOfCaller), openTurns: newTurns(allTurns, turnsOfCaller)}
}

func (f *filter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info, known := request.RequestInfoFrom(r.Context())
	requester, _ := request.UserFrom(r.Context())
	// The server's own controllers write back what is stored.
	if !known || r.Method == http.MethodGet || r.ContentLength == 0 || requester != nil && requester.GetName() == user.APIServerUser {
		f.next.ServeHTTP(w, r)
		return
	}
	turn := f.turns.of(info.Namespace)
	if !info.IsResourceRequest {
		turn = f.openTurns.of(addressOf(r))
	}
	defer turn.end()
	body, err := readBody(r, turn)
	if err == nil {
		err = f.check(r, info, body, turn)
	}
	if err != nil {
		responsewriters.ErrorNegotiated(err, f.serializer, schema.GroupVersion{Version: "v1"}, w, r)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	// A compressed error could not be shortened.
	r.Header.Del("Accept-Encoding")
	f.next.ServeHTTP(responsewriter.WrapForHTTP1Or2(&briefWriter{ResponseWriter: w}), r)
}

func readBody(r *http.Request, turn *turn) ([]byte, error) {
	var body bytes.Buffer
	_, err := body.ReadFrom(io.LimitReader(r.Body, lightBytes))
	if body.Len() == lightBytes {
		if err := turn.await(r.Context()); err != nil {
			return nil, err
		}
		body.Grow(int(min(max(r.ContentLength, 0), maxBodyBytes)))
		_, err = body.ReadFrom(io.LimitReader(r.Body, maxBodyBytes-lightBytes+1))
	}
	switch {
	case err != nil:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("reading the body: %v", err))
	case body.Len() > maxBodyBytes:
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", stated.text))
	}
	return body.Bytes(), nil
}

func (f *filter) check(r *http.Request, info *request.RequestInfo, body []byte, turn *turn) error {
	ctx, contentType := r.Context(), strings.ToLower(r.Header.Get("Content-Type"))
	var document *yaml.Node
	if strings.Contains(contentType, "yaml") && !json.Valid(body) {
		var err error
		if document, err = parseYAML(ctx, body, turn); err != nil {
			return err
		}
	}
	isPatch := strings.HasPrefix(contentType, string(types.JSONPatchType))
	measure := func(bound shape) (shape, *field.Error) {
		r := ruler{bound: bound, patchesQuantity: isPatch && quantityPath.Match(body)}
		var fault *field.Error
		if document != nil {
			fault = r.yaml(document)
		} else {
			fault = r.json(body)
		}
		return r.shape, fault
	}

	bound := stated
	if !info.IsResourceRequest {
		// A webhook is sent two versions of someone else's object, and a user can be in many groups.
		bound = shape{entries: 100_000, values: 100_000, depth: 1_000, text: maxBodyBytes, vastQuantities: 100_000}
	}
	size, fault := measure(bound)
	if fault != nil && (info.Verb == "update" || info.Verb == "patch") && info.IsResourceRequest && info.Subresource != "scale" {
		if err := turn.await(ctx); err != nil {
			return err
		}
		// If it cannot be read, the stated limits stand.
		if stored, err := f.stored(ctx, info); err == nil {
			// What may grow is for admission to say, which sees each field beside its old self.
			present := measureStored(stored)
			present.values += lightValues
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
	case size.values > lightValues || size.text > lightBytes:
		return turn.await(ctx)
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
		if steps > stated.depth || moved > maxMovedSteps {
			return field.Forbidden(field.NewPath("patch").Index(i).Child("path"),
				fmt.Sprintf("a path may have %d steps, and those of all moves and copies %d together; split the patch", stated.depth, maxMovedSteps))
		}
	}
	return nil
}

func measureStored(document []byte) shape {
	r := ruler{bound: unbounded}
	// Nothing is past that bound.
	_ = r.json(document)
	return r.shape
}

func parseYAML(ctx context.Context, body []byte, turn *turn) (*yaml.Node, error) {
	marks := 0
	for _, mark := range []byte(yamlMarks) {
		marks += bytes.Count(body, []byte{mark})
	}
	if marks > maxYAMLMarks {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("YAML may have at most %d of the characters %q; make it smaller, or send JSON", maxYAMLMarks, yamlMarks))
	}
	if marks > lightValues {
		if err := turn.await(ctx); err != nil {
			return nil, err
		}
	}
	var document yaml.Node
	if err := yaml.Unmarshal(body, &document); err != nil {
		return nil, apierrors.NewBadRequest("error decoding YAML: " + shorten(err.Error(), maxCauseBytes))
	}
	return &document, nil
}
