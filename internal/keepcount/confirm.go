package keepcount

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/internal/kube/optin"
)

// The reasons of the Events.
const (
	eventKept           = "CountKept"
	eventWouldBeKept    = "CountWouldBeKept"
	eventUnreadable     = "WorkloadUnreadable"
	eventGivenBack      = "CountGivenBack"
	eventGiveBackFailed = "GiveBackFailed"
)

const (
	// maxUnscaledClaims bounds the claims about workloads that nothing scales, of which a caller can invent any number.
	maxUnscaledClaims = 1024
	// clockSkew is allowed between the server and the host.
	clockSkew = 10 * time.Second
)

// looks are the times after a request at which the host is asked for its write. The last allows for others' slow webhooks.
var looks = []time.Duration{50 * time.Millisecond, 300 * time.Millisecond, time.Second, 4 * time.Second, 30 * time.Second}

var hpaKind = autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler")

// claim is a request's word that a write was kept, or under observe would have been. Only count is known to be true.
type claim struct {
	count    count
	record   traces.Record
	observed bool
	made     time.Time
}

type workloadClaims struct {
	workload
	byPath map[string]claim
}

// claims wait for the host to confirm them.
type claims struct {
	mu    sync.Mutex
	byKey map[cache.ObjectName]workloadClaims
}

// expect is false if there is no room for a claim.
func (k *Keeper) expect(w workload, path string, c claim) bool {
	key := w.target().QueueKey()
	k.claims.mu.Lock()
	defer k.claims.mu.Unlock()
	if k.claims.byKey[key].byPath == nil {
		if !c.count.scaled() && len(k.claims.byKey) >= maxUnscaledClaims {
			// A count that is never given back can do without its Event.
			return c.record.Until == traces.Never
		}
		if k.claims.byKey == nil {
			k.claims.byKey = map[cache.ObjectName]workloadClaims{}
		}
		k.claims.byKey[key] = workloadClaims{w, map[string]claim{}}
	}
	c.made = k.Clock.Now()
	k.claims.byKey[key].byPath[path] = c
	k.loop.AddAfter(key, looks[0])
	return true
}

func (cs *claims) about(key cache.ObjectName) workloadClaims {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return workloadClaims{cs.byKey[key].workload, maps.Clone(cs.byKey[key].byPath)}
}

// drop forgets a claim, unless a later one has taken its place.
func (cs *claims) drop(key cache.ObjectName, path string, c claim) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if byPath := cs.byKey[key].byPath; byPath[path].made.Equal(c.made) {
		if delete(byPath, path); len(byPath) == 0 {
			delete(cs.byKey, key)
		}
	}
}

func (k *Keeper) sync(ctx context.Context, key cache.ObjectName) error {
	errs := []error{k.confirm(ctx, key)}
	for _, e := range k.ledger.about(key) {
		errs = append(errs, k.settle(ctx, e))
	}
	return errors.Join(errs...)
}

// confirm reports the claims about a workload that the host bears out.
func (k *Keeper) confirm(ctx context.Context, key cache.ObjectName) error {
	claimed := k.claims.about(key)
	if len(claimed.byPath) == 0 {
		return nil
	}
	w := claimed.workload
	object, getErr := k.clientOf(w).Get(ctx, w.Name, metav1.GetOptions{})
	var errs []error
	for path, c := range claimed.byPath {
		var done bool
		switch {
		case apierrors.IsForbidden(getErr):
			done = true
			k.warnHPAs(c.count, eventUnreadable, fmt.Sprintf("the server may not read %s %q, so it cannot report a count that it keeps, nor give one back when the HPA goes; %s",
				w.Kind, w.Name, grantRemedy(w, "Scale")))
		case getErr != nil:
		case c.observed:
			done = k.confirmObserved(w, object, path, c)
		default:
			var err error
			done, err = k.confirmKept(ctx, w, object, path, c)
			errs = append(errs, err)
		}
		age := k.Clock.Since(c.made)
		if next := slices.IndexFunc(looks, func(look time.Duration) bool { return look > age }); done || next < 0 {
			k.claims.drop(key, path, c)
		} else {
			k.loop.AddAfter(key, looks[next]-age)
		}
	}
	return errors.Join(errs...)
}

// confirmKept acts on the record that is stored, whatever was claimed, so that a forged claim cannot hide a true one.
func (k *Keeper) confirmKept(ctx context.Context, w workload, object *unstructured.Unstructured, path string, c claim) (done bool, err error) {
	r, found := traces.RecordsOf(object)[path]
	if !found || c.made.Sub(r.Time.Time).Abs() > traces.RecordRenewal+clockSkew {
		return false, nil
	}
	if k.isNews(object, path, r) {
		k.report(w, object, c.count, outcomeKept, eventKept, fmt.Sprintf("%s; it %s", r.Wish(path), outcomeOf(r)))
		optin.WarnOfMistakes(k.Events.Warn, w.kind(), object)
	}
	if r.Until != traces.Never {
		e := entry{workload: w, Path: path, Time: r.Time, Until: r.Until, ScaledObject: c.count.scaledObject()}
		if c.count.target != nil {
			e.ScaleTarget = c.count.target.Name
		}
		if err := k.ledger.open(ctx, e); err != nil {
			return false, err
		}
	}
	return c.record.Repeats(r) || c.record.Time.Equal(&r.Time) && c.record.AsksTheSame(r), nil
}

// confirmObserved has no record to go by. The write shows in the count and its manager, or else in the HPA that has undone it.
func (k *Keeper) confirmObserved(w workload, object *unstructured.Unstructured, path string, c claim) bool {
	r := c.record
	isRecent := func(t *metav1.Time) bool { return t != nil && t.After(c.made.Add(-clockSkew)) }
	at, err := c.count.field.Locate(object)
	if err != nil {
		return false
	}
	live, present := at.Count()
	stands := present == (r.Asked != nil) && (!present || live == *r.Asked)
	shown := stands && slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == r.Manager && isRecent(entry.Time)
	})
	if !stands && r.Asked != nil {
		shown = slices.ContainsFunc(k.Autoscalers.For(w.target()), func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
			return hpa.Status.CurrentReplicas == *r.Asked && isRecent(hpa.Status.LastScaleTime)
		}) && slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == r.Manager })
	}
	// Nothing on the host tells of the user.
	if r.User = ""; shown && k.isNews(object, path, r) {
		k.report(w, object, c.count, outcomeWouldKeep, eventWouldBeKept, fmt.Sprintf("%s; it would have stayed at %d, but the namespace only observes", r.Wish(path), r.Kept))
	}
	return shown
}

func (k *Keeper) isNews(object metav1.Object, path string, r traces.Record) bool {
	key := string(object.GetUID()) + traces.Records{path: r}.String()
	_, told := k.reported.Get(key)
	k.reported.Set(key, nil, 2*traces.RecordRenewal)
	return !told
}

func (k *Keeper) report(w workload, object metav1.Object, c count, outcome, reason, message string) {
	countOutcome(w.Namespace, outcome)
	k.Events.Warn(w.kind(), object, reason, message)
	k.warnHPAs(c, reason, message)
}

// warnHPAs also reaches the HPA of a ScaleTarget or a ScaleGroup.
func (k *Keeper) warnHPAs(c count, reason, message string) {
	for _, hpa := range c.hpas {
		k.Events.Warn(hpaKind, hpa, reason, message)
	}
}

func grantRemedy(w workload, access string) string {
	return fmt.Sprintf("set the chart's value targets.%q to %s", w.resource().GroupResource(), access)
}
