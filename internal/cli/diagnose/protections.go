package diagnose

import (
	"cmp"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Protection is one thing that Scalebridge can do for an HPA.
type Protection struct {
	Name string `json:"name"`
	// Works is nil if that is not known.
	Works *bool `json:"works"`
	// Reason says by what it works, or why it does not.
	Reason string `json:"reason,omitempty"`
}

const (
	noLabel = "no label"
	noHold  = "no hold"
)

// Unasked reports whether nobody has tried to switch it on.
func (p Protection) Unasked() bool { return p.Reason == noLabel || p.Reason == noHold }

// protections are what report shows, in this order. An error says why one is not known.
var protections = []struct {
	name string
	of   func(*judge) (Protection, error)
}{
	{"guard", (*judge).guardProtection},
	{"keep-count", (*judge).keepCountProtection},
	{"hold", (*judge).holdProtection},
	{"scale-in", (*judge).scaleInProtection},
}

func (j *judge) exposeProtections(e *Exposure) (firstErr error) {
	for _, entry := range protections {
		p, err := entry.of(j)
		p.Name = entry.name
		e.Protections, firstErr = append(e.Protections, p), cmp.Or(firstErr, err)
	}
	e.Protected, e.Protection = e.Protections[0].Works, e.Protections[0].Reason
	return firstErr
}

// byLabel returns the protection that one of the namespace's labels gives.
func (j *judge) byLabel(label effect) (Protection, error) {
	switch {
	case label.unknown != nil:
		return Protection{}, label.unknown
	case j.Scale == nil:
		return Protection{}, j.obstacle()
	}
	return Protection{Works: new(label.works()), Reason: label.String()}, nil
}

func (j *judge) guardProtection() (Protection, error) {
	switch mode := j.guardMode(); {
	case j.Bridged == nil || j.Scale == nil:
		return j.byLabel(j.guardLabel())
	case mode == scalebridgev1.RolloutGuardEnabled:
		return Protection{Works: new(true), Reason: j.ref.Kind}, nil
	default:
		return Protection{Works: new(false), Reason: "rolloutGuard is " + string(mode)}, nil
	}
}

func (j *judge) keepCountProtection() (Protection, error) {
	if j.Bridged != nil && j.Bridged.Reverts {
		return Protection{Works: new(true), Reason: "externalChanges is Revert"}, nil
	}
	return j.byLabel(j.keepCountLabel())
}
