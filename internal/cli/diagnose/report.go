package diagnose

// Status is the state of a link, or of a whole chain.
type Status string

const (
	// OK means that nothing is wrong.
	OK Status = "OK"
	// Warning means that the HPA scales, but not as its owner would want.
	Warning Status = "Warning"
	// Broken means that the HPA cannot scale.
	Broken Status = "Broken"
	// Unknown means that the facts could not be had.
	Unknown Status = "Unknown"
)

// Report is the judgement of one HPA. Its JSON form is the output of explain.
type Report struct {
	Namespace string `json:"namespace"`
	// Kind is empty for an HPA. Another kind has a report of its own only where it has no HPA.
	Kind string `json:"kind,omitempty"`
	Name string `json:"name"`
	// Target reads like "Deployment/web".
	Target string `json:"target"`
	// Replicas is the Scale's count, if it could be read.
	Replicas *int32 `json:"replicas,omitempty"`
	// Status is the worst of the links': Broken, then Warning, then Unknown.
	Status Status `json:"status"`
	// Links are in the order in which the HPA depends on them. Those that a broken one hides are left out.
	Links []Link `json:"links"`
}

// Link is one thing that has to work for an HPA to scale.
type Link struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Facts say what was seen, a line each.
	Facts    []string  `json:"facts,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
}

// Finding is one thing that is wrong.
type Finding struct {
	// Code names the kind of fault. Scripts can rely on it.
	Code  string `json:"code"`
	Cause string `json:"cause"`
	// Remedy says what to do, in a sentence.
	Remedy string `json:"remedy"`
	// Commands do it, or show more.
	Commands []string `json:"commands,omitempty"`
}

// Findings returns the findings of all links, those of the first broken one first.
func (r *Report) Findings() []Finding {
	var broken, others []Finding
	for _, link := range r.Links {
		if link.Status == Broken {
			broken = append(broken, link.Findings...)
		} else {
			others = append(others, link.Findings...)
		}
	}
	return append(broken, others...)
}

func worse(a, b Status) Status {
	rank := map[Status]int{Unknown: 1, Warning: 2, Broken: 3}
	if rank[b] > rank[a] {
		return b
	}
	return a
}
