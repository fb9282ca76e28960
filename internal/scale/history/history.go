// Package history keeps the record of the changes of a count.
package history

const length = 10

// Record returns a new history with entry at its head, and without what no longer fits.
func Record[Entry any](history []Entry, entry Entry) []Entry {
	return append([]Entry{entry}, history[:min(len(history), length-1)]...)
}
