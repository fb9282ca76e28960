package limits

import (
	"encoding/json"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	maxMessageBytes = 8 << 10
	maxCauseBytes   = 512
	maxCauses       = 20
)

// truncatingWriter shortens a long error. The library's own errors can quote a whole object, twice.
type truncatingWriter struct {
	http.ResponseWriter
	failed bool
}

func (w *truncatingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *truncatingWriter) WriteHeader(code int) {
	w.failed = code >= http.StatusBadRequest
	w.ResponseWriter.WriteHeader(code)
}

// Write relies on a Status being written in one piece.
func (w *truncatingWriter) Write(body []byte) (int, error) {
	var status metav1.Status
	if !w.failed || len(body) <= 2*maxMessageBytes || json.Unmarshal(body, &status) != nil {
		return w.ResponseWriter.Write(body)
	}
	status.Message = truncate(status.Message, maxMessageBytes)
	if details := status.Details; details != nil {
		details.Name, details.Causes = truncate(details.Name, maxCauseBytes), details.Causes[:min(len(details.Causes), maxCauses)]
		for i, cause := range details.Causes {
			details.Causes[i].Field, details.Causes[i].Message = truncate(cause.Field, maxCauseBytes), truncate(cause.Message, maxCauseBytes)
		}
	}
	return len(body), json.NewEncoder(w.ResponseWriter).Encode(status)
}

// truncate cuts the middle, since an error begins with its field and ends with its cause.
func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+" ... "+text[len(text)-limit/2:], "")
}
