package keepcount

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-openapi/jsonpointer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/kube/ownership"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// write is a creation or an update of a whole workload.
type write struct {
	workload
	// old is nil in a creation.
	old, next     *unstructured.Unstructured
	user, manager string
	dryRun        bool
}

// answer is what becomes of a write.
type answer struct {
	kept []keptCount
	// records replace those of the object, unless they are nil.
	records traces.Records
}

type keptCount struct {
	path     string
	at       Place
	replicas int32
	warning  string
}

// review takes each count of a write through the rules. def is nil if the kind's definition could not be read.
func (k *Keeper) review(ctx context.Context, w *write, mode string, counts []count, def *definition) (a answer) {
	stored := traces.Records{}
	if w.old != nil {
		if stored = traces.RecordsOf(w.old); w.manager == "" {
			w.manager = ownership.Writer(w.old.GetManagedFields(), w.next.GetManagedFields())
		}
	} else if w.manager == "" {
		w.manager = ownership.Writer(nil, w.next.GetManagedFields())
	}
	noted, seen := maps.Clone(stored), sets.New[string]()
	for _, c := range counts {
		if c.field == nil && def != nil {
			c.field = def.scaleField
		}
		m, ok := k.moveOf(w, c, def)
		if !ok || seen.Has(c.field.String()) {
			continue
		}
		path := c.field.String()
		seen.Insert(path)
		if c.reverts() {
			if w.old != nil && m.changes && c.revertsTo(m.live) {
				a.kept = append(a.kept, keptCount{path, m.at, m.live, revertWarning(path, m.live)})
			}
			continue
		}

		var d decision
		if m.changes && mode != "" && !c.exempt() && !optin.KeepCount.Exempts(w.next) {
			d = decide(m.change)
			klog.FromContext(ctx).V(2).Info("Reviewed a write to a count", "kind", w.Kind, "workload", klog.KRef(w.Namespace, w.Name), "field", path, "manager", w.manager,
				"replicas", m.live, "asked", m.asked, "keep", d.keep, "reason", d.reason, "mode", mode, "dryRun", w.dryRun)
		}
		r := m.record(w, d, metav1.NewTime(k.Clock.Now()).Rfc3339Copy())
		switch observes := mode == scalebridgev1.LabelObserve; {
		case !d.keep:
			if earlier, has := stored[path]; has && w.outdates(earlier, r, m.changes) {
				delete(noted, path)
			}
		case !w.dryRun && !k.expect(w.workload, path, claim{count: c, record: r, observed: observes}), observes:
			// With no room to follow it up, a count could not be given back.
		default:
			a.kept = append(a.kept, keptCount{path, m.at, m.live, path + " " + outcomeOf(r)})
			if earlier, has := stored[path]; w.isNoted(r, earlier, has, m.ownedByWriter) {
				noted[path] = r
			}
		}
	}
	if mode == scalebridgev1.LabelEnabled && (len(a.kept) > 0 || len(noted) != len(stored)) {
		a.records = noted
	}
	return a
}

// move is what a write does to one count.
type move struct {
	change
	at      Place
	changes bool
	// ownedByWriter is set if the writer owned the count before.
	ownedByWriter bool
}

// moveOf is false if there is no count to keep, as when a component is being added or removed.
func (k *Keeper) moveOf(w *write, c count, def *definition) (m move, ok bool) {
	if c.field == nil {
		return m, false
	}
	at, err := c.field.Locate(w.next)
	if err != nil {
		return m, false
	}
	var owners []string
	if w.old == nil {
		m.live, ok = c.last(k.Clock.Now())
	} else if before, err := c.field.Locate(w.old); err == nil {
		m.live, ok = before.Count()
		owners = managersOf(w.old, before)
		m.ownedByWriter = slices.ContainsFunc(w.entriesIn(w.old), func(entry metav1.ManagedFieldsEntry) bool { return ownsCount(entry, w.old, before) })
	}
	asked, present := at.Count()
	m.at, m.asked, m.changes = at, asked, !present || asked != m.live
	if now := managersOf(w.next, at); w.manager == "" && m.changes && len(now) == 1 {
		// A second write within a second leaves no other trace.
		w.manager = now[0]
	}
	// Where the schema is not known, a 0 may be its default.
	isDefault := def == nil && asked == 0 || def != nil && def.defaults.is(asked, c.field.Steps())
	m.origin = w.originOf(c.field, at, isDefault)
	m.bySetter = traces.MeansTheCount(w.manager, k.Setters)
	m.canRescale = def.scales(c.field) && def.canRescale
	m.autoscaling = k.autoscalingOf(c, w.workload, slices.Contains(owners, traces.Flagger))
	return m, ok
}

func (m move) record(w *write, d decision, now metav1.Time) traces.Record {
	r := traces.Record{Manager: w.manager, User: w.user, Dropped: m.origin == dropped, Kept: m.live, Time: now, Until: d.ending}
	if _, present := m.at.Count(); present {
		r.Asked = &m.asked
	}
	return r
}

// isNoted reports whether a kept write leaves its record r, in place of the earlier one if it has one.
//
// A dry run shows no difference, but for Flux, which would otherwise skip a write that matters: one that
// gives up its ownership, one that asks for something new, or the first to ask for more pods than there are.
func (w *write) isNoted(r, earlier traces.Record, has, ownedByWriter bool) bool {
	switch {
	case !w.dryRun:
		return !has || !r.Repeats(earlier)
	case !slices.Contains(fluxManagers, w.manager):
		return false
	case r.Dropped && ownedByWriter:
		return true
	case has:
		return !r.AsksTheSame(earlier)
	default:
		return !r.Dropped && *r.Asked > r.Kept
	}
}

// outdates reports whether a write that is not kept ends the wish of an earlier one that was.
func (w *write) outdates(earlier, r traces.Record, changesCount bool) bool {
	switch {
	case w.dryRun && !slices.Contains(fluxManagers, w.manager):
		return false
	case changesCount:
		return true
	default:
		return earlier.Until != traces.Never && earlier.Manager == w.manager && !r.AsksTheSame(earlier)
	}
}

// owners returns the managed fields that leave the kept counts with those who had them. It is false if there are none to change.
func (a answer) owners(w *write) ([]metav1.ManagedFieldsEntry, bool) {
	if len(a.kept) == 0 || w.old == nil || len(w.next.GetManagedFields()) == 0 {
		return nil, false
	}
	return ownership.Restore(w.old.GetManagedFields(), w.next.GetManagedFields(), w.manager, func(path fieldpath.Path) bool {
		return slices.ContainsFunc(a.kept, func(c keptCount) bool { return c.at.IsManagedAs(w.next, path) })
	}), true
}

func (a answer) mutation(w *write) (m webhook.Mutation) {
	for _, c := range a.kept {
		writes, err := c.at.Writes(c.replicas)
		if err != nil {
			// A field that goes with the count has no value for it. A record would be of a count that was not kept.
			a.kept = slices.DeleteFunc(slices.Clone(a.kept), func(other keptCount) bool { return other.path == c.path })
			delete(a.records, c.path)
			continue
		}
		m.Patch, m.Warnings = append(m.Patch, writes...), append(m.Warnings, c.warning)
	}
	if owners, ok := a.owners(w); ok {
		m.Patch = append(m.Patch, setOwners(owners))
	}
	const key = scalebridgev1.KeptCountsAnnotation
	switch annotations, value := w.next.GetAnnotations(), a.records.String(); {
	case a.records == nil, annotations[key] == value:
	case len(annotations) == 0:
		m.Patch = append(m.Patch, webhook.Set("/metadata/annotations", map[string]string{key: value}))
	case value == "":
		m.Patch = append(m.Patch, webhook.Operation{Op: "remove", Path: "/metadata/annotations/" + jsonpointer.Escape(key)})
	default:
		m.Patch = append(m.Patch, webhook.Set("/metadata/annotations/"+jsonpointer.Escape(key), value))
	}
	return m
}

func setOwners(entries []metav1.ManagedFieldsEntry) webhook.Operation {
	return webhook.Set("/metadata/managedFields", append([]metav1.ManagedFieldsEntry{}, entries...))
}

// outcomeOf says what became of the count, and why.
func outcomeOf(r traces.Record) string {
	switch {
	case r.Dropped:
		return fmt.Sprintf("stays at %d, because the manifest has no count and the namespace is labelled %s", r.Kept, scalebridgev1.KeepCountLabel)
	case r.Until == traces.UnlessHPAComes:
		return fmt.Sprintf("stays at %d for %s, and for good if a HorizontalPodAutoscaler comes, because the manifest may have no count and the namespace is labelled %s",
			r.Kept, provisionalPeriod, scalebridgev1.KeepCountLabel)
	default:
		return fmt.Sprintf("stays at %d, because a HorizontalPodAutoscaler sets it and the namespace is labelled %s", r.Kept, scalebridgev1.KeepCountLabel)
	}
}
