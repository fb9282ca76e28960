package split

// Progress is where one member stands on the way to its share.
type Progress struct {
	Count, Share int32
	// Stuck is set if the last write to the member failed.
	Stuck bool
}

// Step returns the count to ask of each member now. Increases come first, so that moving replicas
// from one member to another never costs capacity. While an increase is stuck, the others still
// give up what the group has beyond its total, but no more.
func Step(members []Progress) []int32 {
	var surplus int64
	growing := false
	for _, m := range members {
		surplus += int64(m.Count) - int64(m.Share)
		growing = growing || (m.Count < m.Share && !m.Stuck)
	}
	if growing {
		surplus = 0
	}
	counts := make([]int32, len(members))
	for i, m := range members {
		counts[i] = m.Share
		if m.Count > m.Share {
			decrease := min(int64(m.Count-m.Share), max(surplus, 0))
			counts[i] = m.Count - int32(decrease)
			surplus -= decrease
		}
	}
	return counts
}
