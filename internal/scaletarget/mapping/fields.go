package mapping

import "slices"

// AnyEntry is the step of a Field that goes into an entry of a list.
const AnyEntry = "[]"

// Field is a field that a mapping's paths rely on.
type Field struct {
	// Steps are the names that lead to it.
	Steps []string
	// IsCount is false for a field of alsoSet, and for a key by which an entry is picked.
	IsCount bool
}

// Fields returns what a schema must have for the mapping to write a count.
func (m *Mapping) Fields(component string) (fields []Field) {
	add := func(p path, isCount bool) {
		var steps []string
		for _, s := range p {
			if !s.inList() {
				steps = append(steps, s.name.with(component))
				continue
			}
			steps = append(steps, AnyEntry)
			for _, c := range s.filter {
				key := slices.Clone(steps)
				for _, name := range c.key {
					key = append(key, name.with(component))
				}
				fields = append(fields, Field{Steps: key})
			}
		}
		fields = append(fields, Field{steps, isCount})
	}
	if m.path != nil {
		add(m.path, true)
	}
	for _, also := range m.alsoSet {
		add(also.path, false)
	}
	return fields
}
