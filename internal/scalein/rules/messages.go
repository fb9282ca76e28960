package rules

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
)

// EventWaiting is the reason of the Event by which the server tells the plugin, too, since when a decrease has waited.
const EventWaiting = "ScaleInWaiting"

// RepeatAfter keeps that Event alive for as long as its decrease waits.
const RepeatAfter = 5 * time.Minute

// maxNamed keeps a message readable.
const maxNamed = 10

var waitingSince = regexp.MustCompile(`has waited since (\S+) `)

// Waiting says for which pods a decrease waits. since is zero if it is not known.
func Waiting(awaited []*corev1.Pod, evidence hpametrics.Evidence, since time.Time) string {
	when := "waits"
	if !since.IsZero() {
		when = "has waited since " + since.UTC().Format(time.RFC3339)
	}
	text := fmt.Sprintf("the decrease %s for the busy pods %s, and will for up to %s in all", when, Names(awaited), deadline(awaited))
	for _, pod := range awaited {
		if ActivityOf(pod, evidence) != Unmeasured {
			continue
		}
		metric := DeclarationOf(pod).Metric
		text += fmt.Sprintf("; %s counts as busy because it has no value for %s", pod.Name, metric)
		if err := ReadingOf(evidence, metric).Err; err != nil {
			text += fmt.Sprintf(": %.200v", err)
		}
		break
	}
	return text
}

// WaitingSince returns the time in a text of Waiting, or zero.
func WaitingSince(text string) (since time.Time) {
	if match := waitingSince.FindStringSubmatch(text); match != nil {
		since, _ = time.Parse(time.RFC3339, match[1]) // It is zero with an error.
	}
	return since
}

func deadline(awaited []*corev1.Pod) (longest time.Duration) {
	for _, pod := range awaited {
		longest = max(longest, DeclarationOf(pod).Timeout)
	}
	return longest
}

// Names lists pods for a message.
func Names(pods []*corev1.Pod) string {
	var names []string
	for _, pod := range pods[:min(len(pods), maxNamed)] {
		names = append(names, pod.Name)
	}
	if more := len(pods) - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}
