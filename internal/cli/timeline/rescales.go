package timeline

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
)

var rescaleMessage = regexp.MustCompile(`^New size: (\d{1,9}); reason: (.*)`)

func (b *builder) readRescales() {
	for _, event := range b.Events {
		if words := rescaleMessage.FindStringSubmatch(messageOf(event)); event.Reason == ReasonRescale && words != nil {
			b.readRescale(event, *number(words[1]), words[2])
		}
	}
}

// readRescale sorts the writes of one Event into those that were stored, those that were held, and those that are not dated.
func (b *builder) readRescale(event *corev1.Event, size int32, why string) {
	first, last, times := Span(event)
	own, left := b.writeInPlaceOf(size, last), times
	if own != nil && *own.To == size && b.holdOf(event, last) == nil && last.Sub(first) <= lag {
		own.Message += reasonOfHPA(why)
		return
	}
	// The Event of a hold can expire while the HPA goes on asking.
	inVain := times > 2 && b.changeTo(size, first) == nil && b.changeTo(size, last) == nil && b.isLastWord(last) && *b.Replicas != size
	for i, when := range knownTimes(event) {
		// Of a run of held writes only the last can have passed, and so ended it.
		confirmed := (times == 1 || i > 0) && b.changeTo(size, when) != nil
		standing := i > 0 && b.isLastWord(when) && *b.Replicas == size
		held := b.holdOf(event, when) != nil && !confirmed && !standing
		if held || inVain || b.writeInPlaceOf(size, when) != nil {
			continue
		}
		if b.store(Entry{Time: metav1.NewTime(when), Type: Stored, To: &size, By: ByHPA, Reason: event.Reason, Message: why, direction: directionOf(why)}) {
			left--
		}
	}
	if left == 0 {
		return
	}
	if h := cmp.Or(b.holdOf(event, first), b.holdOf(event, last)); h != nil {
		h.count(why, left, last)
		return
	}
	rest := &Entry{Time: metav1.NewTime(first), Type: Asked, Asked: &size, By: ByHPA, Reason: event.Reason, Message: why}
	if !b.onRecord(last) && !inVain && own == nil {
		rest.Type, rest.Asked, rest.Message = Note, nil, fmt.Sprintf("set %d again, at times that are not on record: %s", size, why)
	}
	rest.repeat(left-1, last)
	b.others = append(b.others, rest)
}

// writeInPlaceOf returns the write that the server made for one of the HPA's, or nil. That it starts from another count shows that the HPA's was held.
func (b *builder) writeInPlaceOf(size int32, when time.Time) *Entry {
	for _, e := range b.changes {
		soonAfter := !e.Time.Time.Before(when.Add(-time.Second)) && near(e.Time.Time, when, lag)
		if !e.own || !soonAfter || e.From == nil || *e.From == size {
			continue
		}
		if towards := (size < *e.From) == (*e.To < *e.From); towards && (*e.To == size || b.changeTo(size, when) == nil) {
			return e
		}
	}
	return nil
}

func reasonOfHPA(why string) string { return " (the HPA's reason: " + why + ")" }

// count adds the HPA's side of a held write: its reason, and how often it asked.
func (h *hold) count(why string, times int32, last time.Time) {
	if !h.counted {
		h.By, h.Message, h.counted = ByHPA, h.Message+reasonOfHPA(why), true
		times -= max(h.Times, 1)
	}
	h.repeat(times, last)
}

// isLastWord reports whether the present count is known, and nobody is known to have set one after a write of the HPA's.
func (b *builder) isLastWord(when time.Time) bool {
	if owner := b.owner(); b.Replicas == nil || owner != nil && !traces.IsAutoscaler(owner.Manager) && !owner.Time.Before(new(metav1.NewTime(when))) {
		return false
	}
	changed := slices.ContainsFunc(b.changes, func(e *Entry) bool { return e.Time.After(when) })
	return !changed && !slices.ContainsFunc(b.Events, func(event *corev1.Event) bool {
		_, last, _ := Span(event)
		return event.Reason == ReasonRescale && last.After(when)
	})
}

// stays reports whether the count is known to have stood at a value from one time until after another.
func (b *builder) stays(replicas int32, from, until time.Time) bool {
	var next *Entry
	for _, e := range b.changes {
		if e.Time.After(from.Add(lag)) && (next == nil || e.Time.Before(&next.Time)) {
			next = e
		}
	}
	if next == nil {
		return ptr.Equal(b.Replicas, &replicas)
	}
	return ptr.Equal(next.From, &replicas) && !next.Time.Time.Before(until.Add(-lag))
}

func directionOf(reason string) int {
	switch {
	case strings.HasSuffix(reason, "above target"), strings.HasSuffix(reason, "below Spec.MinReplicas"):
		return 1
	case strings.HasSuffix(reason, "below target"), strings.HasSuffix(reason, "above Spec.MaxReplicas"):
		return -1
	}
	return 0
}

// readComplaints adds why the HPA stood still.
func (b *builder) readComplaints() {
	for _, event := range b.Events {
		// That one repeats the words of the metric's own failure.
		repeats := event.Reason == "FailedComputeMetricsReplicas"
		if event.InvolvedObject.Kind == "HorizontalPodAutoscaler" && !IsOurs(event) && event.Reason != ReasonRescale && !repeats {
			b.others = append(b.others, entryOf(event, Note, ByHPA))
		}
	}
}
