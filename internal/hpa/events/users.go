package events

import (
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
)

// suspectLifetime is how long one write that looked like an HPA's waits for a second.
const suspectLifetime = 24 * time.Hour

// UserWrite is a change of a count that someone asks for.
type UserWrite struct {
	Kind      schema.GroupVersionKind
	Object    metav1.Object
	User      string
	Requested int32
	// Refusal is what the user was told, if the write was refused.
	Refusal string
}

// Users knows who is an autoscaler. It notices when the HPA controller writes as someone who is
// not listed, as it does on some managed clusters. It goes by what the HPA's status says of a write.
type Users struct {
	autoscalers *autoscalers.Index
	events      *Reporter
	listed      []string
	// latest has the last write to each target, and suspects the users with one write that an HPA has claimed.
	latest, suspects *utilcache.Expiring
}

// NewUsers starts to follow the HPAs. listed is the value of --autoscaler-users.
func NewUsers(hpas *autoscalers.Index, reporter *Reporter, listed []string) (*Users, error) {
	u := &Users{autoscalers: hpas, events: reporter, listed: listed, latest: utilcache.NewExpiring(), suspects: utilcache.NewExpiring()}
	return u, hpas.OnUpdate(u.hpaChanged)
}

// IsAutoscaler reports whether a user is listed.
func (u *Users) IsAutoscaler(name string) bool { return slices.Contains(u.listed, name) }

// Observe notes a write. It does not block.
func (u *Users) Observe(write UserWrite) {
	target := autoscalers.Target{GroupKind: write.Kind.GroupKind(), ObjectName: cache.MetaObjectToName(write.Object)}
	if u.IsAutoscaler(write.User) {
		u.latest.Delete(target)
		return
	}
	for _, hpa := range u.autoscalers.For(target) {
		if write.Refusal == "" {
			u.latest.Set(target, write, autoscalers.StatusDelay)
		} else if strings.Contains(autoscalers.Condition(hpa, autoscalingv2.AbleToScale).Message, write.Refusal) {
			// A refusal that is repeated changes the status no more.
			u.claimed(write)
		}
	}
}

func (u *Users) hpaChanged(old, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	target := u.autoscalers.TargetOf(hpa)
	latest, ok := u.latest.Get(target)
	// An HPA also copies a count that someone else has set, but then it reports no rescaling.
	if ok && latest.(UserWrite).Requested == hpa.Status.DesiredReplicas && !hpa.Status.LastScaleTime.Equal(old.Status.LastScaleTime) {
		u.latest.Delete(target)
		u.claimed(latest.(UserWrite))
	}
}

func (u *Users) claimed(write UserWrite) {
	_, again := u.suspects.Get(write.User)
	u.suspects.Set(write.User, nil, suspectLifetime)
	if again {
		u.events.Warn(write.Kind, write.Object, "UnlistedAutoscaler", fmt.Sprintf(
			"%s writes what the HorizontalPodAutoscaler asks for, but is not known to be an autoscaler, so the rollout guard is off for it and bounds refuse its writes; "+
				"set --autoscaler-users (the chart's autoscalerUsers) to %s", write.User, strings.Join(append(slices.Clone(u.listed), write.User), ",")))
	}
}
