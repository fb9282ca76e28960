// Package history keeps the record of the changes of a count.
package history

import "scalebridge.dev/scalebridge/pkg/apis/scalebridge"

// Length is how many changes a history has room for.
const Length = 10

// Record returns a new history with entry at its head, and without what no longer fits.
func Record[Entry any](history []Entry, entry Entry) []Entry {
	return append([]Entry{entry}, history[:min(len(history), Length-1)]...)
}

// IsNews reports whether a write belongs in a history: it changes the count, or a hold keeps it from
// that. An HPA repeats such a write at every poll, and only the first of a row is recorded.
func IsNews(history []scalebridge.ScaleChange, entry scalebridge.ScaleChange) bool {
	isKept := func(change scalebridge.ScaleChange) bool {
		return change.Reason == scalebridge.ScaleReasonHeld && change.From == entry.From && change.To == entry.From
	}
	return entry.To != entry.From || isKept(entry) && (len(history) == 0 || !isKept(history[0]))
}
