package keepcount

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// recordRenewal is how old a record must be for a repeat of its write to renew it. Until then the
// repeat changes nothing, so an operator that answers each change of the object comes to rest.
const recordRenewal = time.Minute

// record tells of the last kept write to one count. It is stored with that write or not at all, and
// has no owner. The chart's webhook looks for the keys manager and until.
type record struct {
	Manager string `json:"manager"`
	User    string `json:"user,omitempty"`
	// Asked is what the count would have been, or nil if the field would have gone.
	Asked   *int32      `json:"asked,omitempty"`
	Dropped bool        `json:"dropped,omitempty"`
	Kept    int32       `json:"kept"`
	Time    metav1.Time `json:"time"`
	Until   ending      `json:"until,omitempty"`
}

// records are by the paths of their counts.
type records map[string]record

// recordsOf is empty for an annotation that someone has spoilt.
func recordsOf(object metav1.Object) records {
	var found records
	if json.Unmarshal([]byte(object.GetAnnotations()[scalebridgev1.KeptCountsAnnotation]), &found) != nil || found == nil {
		return records{}
	}
	return found
}

// String returns the annotation's value, which is empty without a record.
func (rs records) String() string {
	if len(rs) == 0 {
		return ""
	}
	value, _ := json.Marshal(rs) // Nothing in it can fail.
	return string(value)
}

func (r record) asksTheSame(other record) bool {
	return ptr.Equal(r.Asked, other.Asked) && r.Dropped == other.Dropped
}

// repeats reports whether an earlier record may stand for this one.
func (r record) repeats(earlier record) bool {
	sameWrite := r.asksTheSame(earlier) && r.Manager == earlier.Manager && r.Kept == earlier.Kept && r.Until == earlier.Until
	return sameWrite && r.Until != unlessHPAComes && r.Time.Sub(earlier.Time.Time).Abs() < recordRenewal
}

// wish says who asked for what.
func (r record) wish(path string) string {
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

// outcome says what became of the count, and why.
func (r record) outcome() string {
	switch {
	case r.Dropped:
		return fmt.Sprintf("stays at %d, because the manifest has no count and the namespace is labelled %s", r.Kept, scalebridgev1.KeepCountLabel)
	case r.Until == unlessHPAComes:
		return fmt.Sprintf("stays at %d for %s, and for good if a HorizontalPodAutoscaler comes, because the manifest may have no count and the namespace is labelled %s",
			r.Kept, provisionalPeriod, scalebridgev1.KeepCountLabel)
	default:
		return fmt.Sprintf("stays at %d, because a HorizontalPodAutoscaler sets it and the namespace is labelled %s", r.Kept, scalebridgev1.KeepCountLabel)
	}
}
