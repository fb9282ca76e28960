package rules

import (
	"encoding/json"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// MarkAnnotation is on a pod that a decrease is about to take. Its value is a Mark, in JSON.
const MarkAnnotation = "scalebridge.dev/scale-in-mark"

// A Mark is a deletion cost that the server has given a pod, with all that it takes to undo that.
type Mark struct {
	// Time is the same for all the marks of one round.
	Time time.Time `json:"time"`
	Cost int32     `json:"cost"`
	// Was is the pod's own cost, as it was written, if it had one.
	Was *string `json:"was,omitempty"`
}

// MarkOn returns a pod's mark. One that cannot be read is zero, and so has long expired.
func MarkOn(pod *corev1.Pod) (mark Mark, has bool) {
	text, has := pod.Annotations[MarkAnnotation]
	if has && json.Unmarshal([]byte(text), &mark) != nil {
		return Mark{}, true
	}
	return mark, has
}

// Marking returns the annotations that give a pod a cost.
func Marking(pod *corev1.Pod, cost int32, now time.Time) map[string]*string {
	mark, _ := json.Marshal(Mark{Time: now.UTC(), Cost: cost, Was: ownCost(pod)}) // No time of this era fails.
	return map[string]*string{corev1.PodDeletionCost: new(strconv.Itoa(int(cost))), MarkAnnotation: new(string(mark))}
}

// Unmarking returns the annotations that take a pod's mark back. Those that are nil are to be removed.
func Unmarking(pod *corev1.Pod) map[string]*string {
	return map[string]*string{corev1.PodDeletionCost: ownCost(pod), MarkAnnotation: nil}
}

// ownCost returns the cost that a pod would have without its mark. One that was set after the mark is the pod's own.
func ownCost(pod *corev1.Pod) *string {
	text, has := pod.Annotations[corev1.PodDeletionCost]
	if !has {
		return nil
	}
	if mark, _ := MarkOn(pod); !mark.Time.IsZero() && text == strconv.Itoa(int(mark.Cost)) {
		return mark.Was
	}
	return &text
}

// parseCost takes a cost that is absent or invalid for 0, as a ReplicaSet does.
func parseCost(text *string) int32 {
	cost, err := strconv.ParseInt(ptr.Deref(text, ""), 10, 32)
	if err != nil {
		return 0
	}
	return int32(cost)
}
