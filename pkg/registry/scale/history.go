package scale

import "scalebridge.dev/scalebridge/pkg/apis/scalebridge"

const historyLength = 10

// Record returns a new history with entry at its head, and without what no longer fits.
func Record[Entry any](history []Entry, entry Entry) []Entry {
	return append([]Entry{entry}, history[:min(len(history), historyLength-1)]...)
}

// recordIn notes a change that replaces the object's present version.
func recordIn(log *scalebridge.CountLog, entry scalebridge.ScaleChange, version string) {
	*log = scalebridge.CountLog{History: Record(log.History, entry), CountChangedAfter: version}
}
