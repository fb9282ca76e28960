// Package traces reads what the writes to a workload leave on it: the record of a kept one, the copy
// of a manifest, and the names of field managers. The server and the plugin judge by the same ones.
package traces

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// RecordRenewal is how old a record must be for a repeat of its write to renew it. Until then the
// repeat changes nothing, so an operator that answers each change of the object comes to rest.
const RecordRenewal = time.Minute

// Record tells of the last kept write to one count. It is stored with that write or not at all, and
// has no owner. The chart's webhook looks for the keys manager and until.
type Record struct {
	Manager string `json:"manager"`
	User    string `json:"user,omitempty"`
	// Asked is what the count would have been, or nil if the field would have gone.
	Asked   *int32      `json:"asked,omitempty"`
	Dropped bool        `json:"dropped,omitempty"`
	Kept    int32       `json:"kept"`
	Time    metav1.Time `json:"time"`
	Until   Ending      `json:"until,omitempty"`
}

// Ending says when a kept write gets its count after all.
type Ending string

// The endings.
const (
	Never          Ending = ""
	WhenHPAGoes    Ending = "HPAGoes"
	UnlessHPAComes Ending = "NoHPAComes"
)

// Records are by the paths of their counts.
type Records map[string]Record

// RecordsOf is empty for an annotation that someone has spoilt.
func RecordsOf(object metav1.Object) Records {
	var found Records
	if json.Unmarshal([]byte(object.GetAnnotations()[scalebridgev1.KeptCountsAnnotation]), &found) != nil || found == nil {
		return Records{}
	}
	return found
}

// String returns the annotation's value, which is empty without a record.
func (rs Records) String() string {
	if len(rs) == 0 {
		return ""
	}
	value, _ := json.Marshal(rs) // Nothing in it can fail.
	return string(value)
}

// AsksTheSame reports whether two writes wanted the same count.
func (r Record) AsksTheSame(other Record) bool {
	return ptr.Equal(r.Asked, other.Asked) && r.Dropped == other.Dropped
}

// Repeats reports whether an earlier record may stand for this one.
func (r Record) Repeats(earlier Record) bool {
	sameWrite := r.AsksTheSame(earlier) && r.Manager == earlier.Manager && r.Kept == earlier.Kept && r.Until == earlier.Until
	return sameWrite && r.Until != UnlessHPAComes && r.Time.Sub(earlier.Time.Time).Abs() < RecordRenewal
}

// Wish says who asked for what.
func (r Record) Wish(path string) string {
	writer := r.Manager
	switch {
	case writer == "" && r.User == "":
		writer = "a writer"
	case writer == "":
		writer = r.User
	case r.User != "":
		writer = fmt.Sprintf("%s (%s)", r.Manager, r.User)
	}
	switch {
	case r.Asked == nil:
		return fmt.Sprintf("%s left out %s", writer, path)
	case r.Dropped:
		return fmt.Sprintf("%s left out %s, which makes it %d", writer, path, *r.Asked)
	default:
		return fmt.Sprintf("%s asked for %d in %s", writer, *r.Asked, path)
	}
}
