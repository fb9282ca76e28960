package deploymentconfig

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/fake"
	"scalebridge.dev/scalebridge/pkg/generated/informers/externalversions"
)

var shop = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: "shop"}}

// controllerWithRevision has a config's first revision, with these owners and annotations, in its host and its cache.
func controllerWithRevision(t *testing.T, config *appsv1.DeploymentConfig, owners []metav1.OwnerReference, unanchored time.Time) *Controller {
	t.Helper()
	rc, err := revisions.New(config)
	if err != nil {
		t.Fatal(err)
	}
	rc.UID, rc.OwnerReferences = "rc", owners
	if !unanchored.IsZero() {
		rc.Annotations[revisions.UnanchoredAnnotation] = unanchored.Format(time.RFC3339)
	}
	host, client := kubefake.NewClientset(shop, rc), fake.NewSimpleClientset()
	c, err := New(Config{
		Client: client.AppsV1(), Configs: externalversions.NewSharedInformerFactory(client, 0).Apps().V1().DeploymentConfigs(),
		Host: host, HostInformers: informers.NewSharedInformerFactory(host, 0), Pods: &pods.Cache{}, Recorder: &record.FakeRecorder{},
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := c.revisions.Add(newRevision(rc, nil)); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestARevisionGetsBothOwnersUnlessItsConfigIsBeingDeleted(t *testing.T) {
	config, now := flappingConfig(corev1.ConditionTrue), time.Now()
	owner, anchor := revisions.Owner(config), revisions.Anchor(shop)
	for name, tc := range map[string]struct {
		has          metav1.OwnerReference
		unanchored   time.Time
		justAnchored bool
		wantOwners   int
	}{
		"it is from before anchors":           {has: owner, wantOwners: 2},
		"a deletion has just unanchored it":   {has: owner, unanchored: now, wantOwners: 1},
		"that deletion failed":                {has: owner, unanchored: now.Add(-2 * anchorBackoff), wantOwners: 2},
		"the garbage collector orphaned it":   {has: anchor, wantOwners: 2},
		"the garbage collector does so again": {has: anchor, justAnchored: true, wantOwners: 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := controllerWithRevision(t, config, []metav1.OwnerReference{tc.has}, tc.unanchored)
			if tc.justAnchored {
				c.noteAnchored("rc")
			}
			p := &pass{Controller: c, config: config, now: now}
			if adopted, err := p.claim(t.Context()); adopted || err != nil || len(p.owned) != 1 {
				t.Fatalf("want one revision that needs no adoption, but got %d, %t and %v", len(p.owned), adopted, err)
			}
			if err := p.mendOwners(t.Context()); err != nil {
				t.Fatal(err)
			}
			rc, err := c.host.ReplicationControllers("shop").Get(t.Context(), "web-1", metav1.GetOptions{})
			if err != nil || len(rc.OwnerReferences) != tc.wantOwners {
				t.Errorf("the owners are %v (%v), want %d", rc.OwnerReferences, err, tc.wantOwners)
			}
		})
	}
}

func TestOnlyARevisionThatRacedWithACascadingDeletionIsDeleted(t *testing.T) {
	config := flappingConfig(corev1.ConditionTrue)
	deleting := func(finalizer string) *appsv1.DeploymentConfig {
		last := config.DeepCopy()
		last.DeletionTimestamp, last.Finalizers = new(metav1.Now()), []string{finalizer}
		return last
	}
	owner, anchor := revisions.Owner(config), revisions.Anchor(shop)
	namesake := owner
	namesake.UID = "later"
	both := []metav1.OwnerReference{owner, anchor}
	for name, tc := range map[string]struct {
		last        *appsv1.DeploymentConfig
		tombstone   *cache.DeletedFinalStateUnknown
		owners      []metav1.OwnerReference
		unanchored  time.Time
		age         time.Duration
		wantDeleted bool
	}{
		"in the background":                 {last: config, owners: both, wantDeleted: true},
		"in the foreground":                 {last: deleting(metav1.FinalizerDeleteDependents), owners: both, wantDeleted: true},
		"after the garbage collector":       {last: config, owners: both[1:], wantDeleted: true},
		"it is to be orphaned":              {last: deleting(metav1.FinalizerOrphanDependents), owners: both},
		"the deletion saw it":               {last: config, owners: both[:1]},
		"the collector disowned it even so": {last: config, unanchored: time.Now(), age: time.Second, wantDeleted: true},
		"a later config has orphaned it":    {last: config, unanchored: time.Now(), age: -time.Second},
		"someone else has":                  {last: config, age: time.Second},
		"it is a later config's":            {last: config, owners: []metav1.OwnerReference{namesake, anchor}},
		"the store was restored":            {last: config, tombstone: &cache.DeletedFinalStateUnknown{Obj: config}, owners: both},
		"the key was deleted in the etcd":   {last: config, owners: both, age: 2 * deletionRace},
	} {
		t.Run(name, func(t *testing.T) {
			c := controllerWithRevision(t, config, tc.owners, tc.unanchored)
			c.anchored.Set(c.revisions.List()[0].(*revision).UID, time.Now().Add(-tc.age), anchorBackoff)
			c.configDeleted(cache.DeletedObject[*appsv1.DeploymentConfig]{OptionalObj: tc.last, FinalStateUnknown: tc.tombstone})
			if err := c.sync(t.Context(), cache.MetaObjectToName(config)); err != nil {
				t.Fatal(err)
			}
			if _, err := c.host.ReplicationControllers("shop").Get(t.Context(), "web-1", metav1.GetOptions{}); apierrors.IsNotFound(err) != tc.wantDeleted {
				t.Errorf("reading it gives %v, want it deleted: %t", err, tc.wantDeleted)
			}
		})
	}
}
