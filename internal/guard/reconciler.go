package guard

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

const (
	workers = 2
	// maxUnpublished bounds the memory of an object whose status cannot be written.
	maxUnpublished = 64
	// recheck is how often an object with something to report is looked at again, in the caches
	// alone. Nothing announces that a window or a warm-up is over, or that an autoscaler has fallen silent.
	recheck = 2 * time.Second
)

// reconciler is the controller's work on one kind.
type reconciler struct {
	*Controller
	Kind
	loop *loop.Loop
	// nameOf returns the name under which an object of the informer is queued.
	nameOf    func(obj any) cache.ObjectName
	interests *pods.Interests

	// recentlyHeld has the UIDs for which this replica held a write less than linger ago.
	recentlyHeld *utilcache.Expiring
	// checked has the UIDs whose needs are being, or have just been, worked out.
	checked *utilcache.Expiring
	mu      sync.Mutex
	// unpublished holds the reviews of each object that its status does not show yet, oldest first.
	unpublished map[cache.ObjectName][]Review
}

func newReconciler(c *Controller, k Kind, nameOf func(obj any) cache.ObjectName) *reconciler {
	r := &reconciler{Controller: c, Kind: k, nameOf: nameOf, recentlyHeld: utilcache.NewExpiring(), checked: utilcache.NewExpiring(), unpublished: map[cache.ObjectName][]Review{}}
	r.loop = loop.New("guarding-"+strings.ToLower(k.kind.Kind), workers, r.sync)
	r.interests = c.guard.Pods.NewInterests(r.loop.Add)
	return r
}

func (r *reconciler) run(ctx context.Context) {
	// Before the first list, a review would be dropped as that of a deleted object.
	if cache.WaitForCacheSync(ctx.Done(), r.informer.HasSynced) {
		r.loop.Run(ctx)
	}
}

func (r *reconciler) queueAll() {
	for _, obj := range r.informer.GetStore().List() {
		r.loop.Add(r.nameOf(obj))
	}
}

func (r *reconciler) publish(name cache.ObjectName, review Review) {
	if review.Decision.Outcome == rules.Held {
		r.recentlyHeld.Set(review.UID, nil, linger)
		r.checked.Set(review.UID, nil, debtPeriod-recheck/2)
	}
	r.mu.Lock()
	if waiting := r.unpublished[name]; len(waiting) < maxUnpublished {
		r.unpublished[name] = append(waiting, review)
	}
	r.mu.Unlock()
	r.loop.Add(name)
}

func (r *reconciler) sync(ctx context.Context, name cache.ObjectName) error {
	r.mu.Lock()
	reviews := r.unpublished[name]
	r.mu.Unlock()

	// A record that another replica has just deleted is made anew, once the cache shows that.
	if err := r.reconcile(ctx, name, reviews); err != nil && (len(reviews) > 0 || !apierrors.IsNotFound(err)) {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unpublished[name] = r.unpublished[name][len(reviews):]; len(r.unpublished[name]) == 0 {
		delete(r.unpublished, name)
	}
	return nil
}

func (r *reconciler) reconcile(ctx context.Context, name cache.ObjectName, reviews []Review) error {
	leading := r.leading.Load()
	if !leading {
		r.interests.Set(name, nil)
		if len(reviews) == 0 {
			return nil
		}
	}
	s, save, err := r.load(ctx, name, reviews)
	if s == nil {
		r.interests.Set(name, nil)
		return err
	}

	now, status := time.Now(), statusOf(s)
	for _, review := range reviews {
		if review.UID == s.Object.UID && review.change == nil {
			status = status.afterReview(now, review)
		}
	}
	if leading {
		seen, err := r.observe(name, s)
		if err != nil {
			return err
		}
		status = status.afterObservation(now, seen, r.guard.Window)
		if status.expires(seen) || r == r.inPlace {
			r.loop.AddAfter(name, recheck)
		}
		r.checkDebt(ctx, s)
	}
	return save(ctx, status)
}

func (r *reconciler) observe(name cache.ObjectName, s *subject.Subject) (observation, error) {
	r.interests.Set(name, s.Selector)
	var selected []*corev1.Pod
	if s.Selector != nil {
		var err error
		if selected, err = r.guard.Pods.Select(s.Object.Namespace, s.Selector); err != nil {
			return observation{}, err
		}
	}
	_, held := r.recentlyHeld.Get(s.Object.UID)
	workload := r.guard.workloadOf(s, selected)
	seen := observation{mode: r.guard.modeOf(s), shape: workload.Shape(), cold: workload.Cold(), asking: held}
	for _, hpa := range r.guard.Autoscalers.For(s.Target()) {
		seen.asking, seen.booked = seen.asking || asksForAnother(hpa, s.Replicas), max(seen.booked, rules.ScaleDownPeriod(hpa))
	}
	return seen, nil
}

// asksForAnother reports whether the HPA's last poll wrote another count than the object has. The
// HPA ignores the answer to its write, so its status keeps what it asked for, whichever replica
// of the server held it. When a poll fails the count stays in the status, but the reason changes.
func asksForAnother(hpa *autoscalingv2.HorizontalPodAutoscaler, replicas int32) bool {
	return hpa.Status.DesiredReplicas != replicas &&
		slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
			return c.Type == autoscalingv2.AbleToScale && c.Reason == "SucceededRescale"
		})
}
