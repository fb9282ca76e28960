package timeline

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	holdrules "scalebridge.dev/scalebridge/internal/hold/rules"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/keepcount/traces"
)

// The reasons of Kubernetes' own Events that tell of a count.
const (
	ReasonRescale = "SuccessfulRescale"
	ReasonScaling = "ScalingReplicaSet"
)

var (
	rescaleMessage = regexp.MustCompile(`^New size: (\d{1,9}); reason: (.*)`)
	// Every feature of the server words its Events in these ways, so none need be known here.
	heldMessage    = regexp.MustCompile(`^asked for (\d{1,9}), (kept|stored|granted) (\d{1,9})\b`)
	writtenMessage = regexp.MustCompile(`\bfrom (\d{1,9}) to (\d{1,9})\b`)
	// notWritten matches the reasons of what failed, was only observed, or was somebody else's doing.
	notWritten = regexp.MustCompile(`Fail|Would|Observed|External`)
	// keptMessage is keep-count's, which names the writer first.
	keptMessage = regexp.MustCompile(`^(.+?) (?:asked for (\d{1,9}) in|left out) `)
)

// number takes what a pattern has matched as digits.
func number(digits string) *int32 {
	n, _ := strconv.ParseInt(digits, 10, 32)
	return new(int32(n))
}

// IsOurs reports whether Scalebridge has left an Event.
func IsOurs(event *corev1.Event) bool {
	return cmp.Or(event.Source.Component, event.ReportingController) == events.Component
}

// IsHeld reports whether one of Scalebridge's Events tells of a write that did not get its count.
func IsHeld(event *corev1.Event) bool {
	counts := heldMessage.FindStringSubmatch(messageOf(event))
	return counts != nil && counts[1] != counts[3]
}

// Span returns when an Event happened first and last, and how often, whichever API has written it.
func Span(event *corev1.Event) (first, last time.Time, times int32) {
	if series := event.Series; series != nil {
		return event.EventTime.Truncate(time.Second), series.LastObservedTime.Truncate(time.Second), max(series.Count, 1)
	}
	last = cmp.Or(event.LastTimestamp.Time, event.EventTime.Truncate(time.Second), event.FirstTimestamp.Time, event.CreationTimestamp.Time)
	// A recorder that has had too many different messages keeps only the last.
	if event.Count <= 1 || strings.HasPrefix(event.Message, combined) {
		return last, last, 1
	}
	return cmp.Or(event.FirstTimestamp.Time, last), last, event.Count
}

const combined = "(combined from similar events): "

func messageOf(event *corev1.Event) string { return strings.TrimPrefix(event.Message, combined) }

// knownTimes returns the first time of an Event and, if it has another, the last.
func knownTimes(event *corev1.Event) []time.Time {
	first, last, times := Span(event)
	return []time.Time{first, last}[:min(times, 2)]
}

func entryOf(event *corev1.Event, kind Type, by string) *Entry {
	first, last, times := Span(event)
	e := &Entry{Time: metav1.NewTime(first), Type: kind, By: by, Reason: event.Reason, Message: messageOf(event)}
	e.repeat(times-1, last)
	return e
}

// hidesRepeats reports whether the count may have changed between two times, in an Event that has kept neither.
func (b *builder) hidesRepeats(from, to time.Time) bool {
	return slices.ContainsFunc(b.Events, func(event *corev1.Event) bool {
		first, last, times := Span(event)
		hides := times > 2 || strings.HasPrefix(event.Message, combined) && event.Count > 1
		if event.Reason == ReasonRescale && b.holdOf(event, first) != nil {
			return false
		}
		first = cmp.Or(event.FirstTimestamp.Time, first)
		return hides && (event.Reason == ReasonRescale || event.Reason == ReasonScaling) && first.Before(to) && last.After(from)
	})
}

// A hold is Scalebridge's word that a write did not get its count.
type hold struct {
	*Entry
	got int32
	// last is when that was last said.
	last time.Time
	// ended is when a ScaleHold has let go since, if one has.
	ended time.Time
	// counted is set once the entry has the times of the HPA's writes, in place of those of the notice.
	counted bool
}

// readNotices takes every Event of Scalebridge's once, although most are on two objects.
func (b *builder) readNotices() {
	var seen []*corev1.Event
	inOrder := slices.SortedStableFunc(slices.Values(b.Events), func(x, y *corev1.Event) int { return knownTimes(x)[0].Compare(knownTimes(y)[0]) })
	for _, event := range inOrder {
		first, _, _ := Span(event)
		if !IsOurs(event) || slices.ContainsFunc(seen, func(other *corev1.Event) bool {
			then, _, _ := Span(other)
			return other.Reason == event.Reason && other.Message == event.Message && near(then, first, lag)
		}) {
			continue
		}
		seen = append(seen, event)
		for _, h := range b.holds {
			if event.Reason == holdrules.EventEnded && h.ended.IsZero() {
				h.ended = first
			}
		}
		if e := entryOf(event, Note, ByScalebridge); !b.readOwnWrite(event) && !b.readHeldWrite(e) {
			b.others = append(b.others, e)
		}
	}
}

// readOwnWrite reports whether the Event is that of a change which the server made.
func (b *builder) readOwnWrite(event *corev1.Event) (stored bool) {
	message := messageOf(event)
	counts := writtenMessage.FindStringSubmatch(message)
	if counts == nil || notWritten.MatchString(event.Reason) || strings.HasPrefix(message, "asked for ") || strings.Contains(message, "would ") {
		return false
	}
	for _, when := range knownTimes(event) {
		change := Entry{Time: metav1.NewTime(when), Type: Stored, From: number(counts[1]), To: number(counts[2]), By: ByScalebridge, Reason: event.Reason, Message: message}
		stored = b.store(change) || stored
	}
	return stored
}

// readHeldWrite completes the entry of a write that did not get its count. It reports whether that only goes on with an earlier one.
func (b *builder) readHeldWrite(e *Entry) (continues bool) {
	if wish := keptMessage.FindStringSubmatch(e.Message); wish != nil && e.Reason == reasonKept {
		if e.Type, e.By = Asked, wish[1]; wish[2] != "" {
			e.Asked = number(wish[2])
		}
	}
	counts := heldMessage.FindStringSubmatch(e.Message)
	if counts == nil || counts[1] == counts[3] {
		return false
	}
	got := number(counts[3])
	e.Type, e.Asked, e.By = Asked, number(counts[1]), "an autoscaler"
	if counts[2] != "kept" {
		b.store(Entry{Time: e.Time, Type: Stored, To: got, Asked: e.Asked, By: ByHPA, Reason: e.Reason, Message: "a part of what it asked for"})
	}
	for _, h := range b.holds {
		if h.Reason == e.Reason && *h.Asked == *e.Asked && h.got == *got && h.covers(e.Time.Time) {
			h.repeat(max(e.Times, 1), e.End())
			h.last = h.End()
			return true
		}
	}
	b.holds = append(b.holds, &hold{Entry: e, got: *got, last: e.End()})
	return false
}

// covers reports whether a write of that time may have met the hold. While the HPA repeats a write, the server seldom repeats its Event.
func (h *hold) covers(when time.Time) bool {
	if h.isStanding() {
		return !when.Before(h.Time.Add(-lag)) && when.Before(cmp.Or(h.ended, h.last.Add(holdrules.RepeatAfter+reaction)))
	}
	return !when.Before(h.Time.Add(-lag)) && when.Before(h.last.Add(events.RepeatAfter+reaction))
}

// isStanding reports whether a ScaleHold is behind it, whose one Event stands for every count on the same side of the one that it keeps.
func (h *hold) isStanding() bool {
	return h.Reason == holdrules.EventKept && !strings.Contains(h.Message, holdrules.LetGo)
}

func (h *hold) meets(asked int32) bool {
	return *h.Asked == asked || h.isStanding() && cmp.Compare(asked, h.got) == cmp.Compare(*h.Asked, h.got)
}

// holdOf returns the hold that one of the HPA's writes met, or nil.
func (b *builder) holdOf(rescale *corev1.Event, when time.Time) (met *hold) {
	words := rescaleMessage.FindStringSubmatch(messageOf(rescale))
	for _, h := range b.holds {
		if words != nil && h.covers(when) && h.meets(*number(words[1])) && (met == nil || met.Time.Sub(when).Abs() > h.Time.Sub(when).Abs()) {
			met = h
		}
	}
	return met
}

func (b *builder) readRescales() {
	for _, event := range b.Events {
		words := rescaleMessage.FindStringSubmatch(messageOf(event))
		if event.Reason != ReasonRescale || words == nil {
			continue
		}
		size, why := number(words[1]), words[2]
		first, last, times := Span(event)
		left := times
		for i, when := range knownTimes(event) {
			// Of a run of held writes only the last can have passed, and so ended it.
			isLast := times == 1 || i > 0
			endedHold := isLast && b.changeTo(*size, when) != nil || i > 0 && b.endsAt(*size, when)
			change := Entry{Time: metav1.NewTime(when), Type: Stored, To: size, By: ByHPA, Reason: event.Reason, Message: why, direction: directionOf(why)}
			if passed := b.holdOf(event, when) == nil || endedHold; passed && b.store(change) {
				left--
			}
		}
		if left == 0 {
			continue
		}
		h := cmp.Or(b.holdOf(event, first), b.holdOf(event, last))
		if h != nil {
			h.count(why, left, last)
			continue
		}
		rest := &Entry{Time: metav1.NewTime(first), Type: Asked, Asked: size, By: ByHPA, Reason: event.Reason, Message: why}
		if !b.onRecord(last) {
			rest.Type, rest.Asked, rest.Message = Note, nil, "set "+words[1]+" again, at times that are not on record: "+why
		}
		rest.repeat(left-1, last)
		b.others = append(b.others, rest)
	}
}

// count adds the HPA's side of a held write: its reason, and how often it asked.
func (h *hold) count(why string, times int32, last time.Time) {
	if !h.counted {
		h.By, h.Message, h.counted = ByHPA, h.Message+" (the HPA's reason: "+why+")", true
		times -= max(h.Times, 1)
	}
	h.repeat(times, last)
}

// endsAt reports whether the present count is that of a write, and nothing else is known to have set one since.
func (b *builder) endsAt(replicas int32, when time.Time) bool {
	owner := b.owner()
	if b.Replicas == nil || *b.Replicas != replicas || owner != nil && !traces.IsAutoscaler(owner.Manager) {
		return false
	}
	changed := slices.ContainsFunc(b.changes, func(e *Entry) bool { return e.Time.After(when) || *e.To == replicas && near(e.Time.Time, when, lag) })
	return !changed && !slices.ContainsFunc(b.Events, func(event *corev1.Event) bool {
		_, last, _ := Span(event)
		return event.Reason == ReasonRescale && last.After(when)
	})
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

const reasonKept = "CountKept"

func (b *builder) readKept() {
	for _, path := range slices.Sorted(maps.Keys(b.Kept)) {
		r := b.Kept[path]
		told := slices.ContainsFunc(b.others, func(e *Entry) bool {
			return e.Reason == reasonKept && strings.HasPrefix(e.Message, r.Wish(path)) && r.Time.Time.Before(e.End().Add(events.RepeatAfter+lag))
		})
		if !told {
			message := r.Wish(path) + "; it stayed at " + strconv.Itoa(int(r.Kept))
			b.others = append(b.others, &Entry{Time: r.Time, Type: Asked, Asked: r.Asked, By: r.Manager, Reason: reasonKept, Message: message})
		}
	}
}
