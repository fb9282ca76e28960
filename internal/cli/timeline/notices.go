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
)

var (
	// Every feature of the server words its Events in these ways, so none need be known here.
	heldMessage    = regexp.MustCompile(`^asked for (\d{1,9}), (kept|stored|granted) (\d{1,9})\b`)
	writtenMessage = regexp.MustCompile(`\bfrom (\d{1,9}) to (\d{1,9})\b`)
	// notWritten matches the reasons of what failed, was only observed, or was somebody else's doing.
	notWritten = regexp.MustCompile(`Fail|Would|Observed|External`)
	// keptMessage is keep-count's, which names the writer first.
	keptMessage = regexp.MustCompile(`^(.+?) (?:asked for (\d{1,9}) in|left out) `)
)

// Intervened reports whether one of Scalebridge's Events tells that it held a write, or made one.
func Intervened(event *corev1.Event) bool {
	counts := heldMessage.FindStringSubmatch(messageOf(event))
	return counts != nil && counts[1] != counts[3] || writtenBy(event) != nil
}

// writtenBy returns the counts before and after a write of the server's own, or nil if the Event is of none. Only the first
// clause counts, since a cause or a user's text may follow.
func writtenBy(event *corev1.Event) []string {
	clause, _, _ := strings.Cut(messageOf(event), ": ")
	clause, _, _ = strings.Cut(clause, `("`)
	counts := writtenMessage.FindStringSubmatch(clause)
	if counts == nil || notWritten.MatchString(event.Reason) || strings.HasPrefix(clause, "asked for ") || strings.Contains(clause, "would ") {
		return nil
	}
	return counts[1:]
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
	counts := writtenBy(event)
	if counts == nil {
		return false
	}
	for _, when := range knownTimes(event) {
		change := Entry{Time: metav1.NewTime(when), Type: Stored, From: number(counts[0]), To: number(counts[1]), By: ByScalebridge, Reason: event.Reason, Message: messageOf(event), own: true}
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
		lasts := h.covers(when) || h.ended.IsZero() && when.After(h.last) && b.stays(h.got, h.last, when)
		if words != nil && lasts && h.meets(*number(words[1])) && (met == nil || met.Time.Sub(when).Abs() > h.Time.Sub(when).Abs()) {
			met = h
		}
	}
	return met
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
