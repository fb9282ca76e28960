package timeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/hpa/events"
)

// The reasons of Kubernetes' own Events that tell of a count.
const (
	ReasonRescale = "SuccessfulRescale"
	ReasonScaling = "ScalingReplicaSet"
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
