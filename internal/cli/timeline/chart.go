package timeline

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	chartRows = 4
	unknown   = -1
)

var eighths = []rune(" ▁▂▃▄▅▆▇█")

// Chart draws the count between two times, a line to a row. Each column has its farthest move, so that a short
// dip or peak shows. Where the count is not known, the bottom row has dots. It returns nothing unless some count is.
func Chart(entries []Entry, present *int32, from, to time.Time, columns int) []string {
	counts := make([]int64, columns)
	changes := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Type != Stored })
	of := func(count *int32) int64 {
		if count == nil {
			return unknown
		}
		return int64(*count)
	}
	count := of(present)
	if len(changes) > 0 {
		count = of(changes[0].From)
	}
	for i := range counts {
		start := from.Add(to.Sub(from) / time.Duration(columns) * time.Duration(i))
		end := start.Add(to.Sub(from) / time.Duration(columns))
		for ; len(changes) > 0 && !changes[0].Time.After(start); changes = changes[1:] {
			count = of(changes[0].To)
		}
		before := count
		for counts[i] = count; len(changes) > 0 && (changes[0].Time.Time.Before(end) || i == columns-1); changes = changes[1:] {
			if count = of(changes[0].To); max(count-before, before-count) > max(counts[i]-before, before-counts[i]) {
				counts[i] = count
			}
		}
	}
	top := slices.Max(counts)
	if top <= 0 {
		return nil
	}
	var lines []string
	for row := int64(chartRows - 1); row >= 0; row-- {
		var line strings.Builder
		fmt.Fprintf(&line, "%*s │", len(fmt.Sprint(top)), map[int64]string{chartRows - 1: fmt.Sprint(top), 0: "0"}[row])
		for _, count := range counts {
			if height := (count*chartRows*8 + top - 1) / top; count == unknown && row == 0 {
				line.WriteRune('·')
			} else {
				line.WriteRune(eighths[min(max(height-row*8, 0), 8)])
			}
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}
