package targets

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxQuotedValue is the longest value that a refusal repeats.
const maxQuotedValue = 64

// causeFirst rewrites the host's refusal of a write. That quotes the whole object where a field is
// unknown, which buries the cause, and shows the target to someone who may only scale it.
func causeFirst(status metav1.Status, target string) metav1.Status {
	if status.Reason == metav1.StatusReasonInvalid && status.Details != nil && len(status.Details.Causes) > 0 {
		details := *status.Details
		details.Causes = slices.Clone(details.Causes)
		var causes []string
		for i := range details.Causes {
			cause := &details.Causes[i]
			cause.Message = withoutLongValue(cause.Message)
			if cause.Field == "patch" || cause.Field == "" || cause.Field == "<nil>" {
				causes = append(causes, cause.Message)
			} else {
				causes = append(causes, cause.Field+": "+cause.Message)
			}
		}
		status.Details, status.Message = &details, strings.Join(causes, "; ")
	}
	status.Message = fmt.Sprintf("%s refused the write: %s", target, status.Message)
	return status
}

func withoutLongValue(message string) string {
	rest, found := strings.CutPrefix(message, "Invalid value: ")
	// Strings are quoted as in Go, and other values are JSON.
	value, err := strconv.QuotedPrefix(rest)
	if err != nil {
		var raw json.RawMessage
		_ = json.NewDecoder(strings.NewReader(rest)).Decode(&raw) // It stays empty if there is no value.
		value = string(raw)
	}
	if !found || len(value) <= maxQuotedValue {
		return message
	}
	return strings.TrimPrefix(rest[len(value):], ": ")
}
