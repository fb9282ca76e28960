package orphans

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	metadatafake "k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
)

var (
	config    = metav1.OwnerReference{APIVersion: "apps.scalebridge.dev/v1", Kind: "DeploymentConfig", Name: "web", UID: "config"}
	anchor    = metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: "shop", UID: "anchor"}
	openShift = metav1.OwnerReference{APIVersion: "apps.openshift.io/v1", Kind: "DeploymentConfig", Name: "web", UID: "openshift"}

	forbidden = apierrors.NewForbidden(replicationControllers.GroupResource(), "", errors.New("no rule"))
)

// store has the UID of the config shop/web, if there is one, as its watch cache and as etcd know it.
type store struct {
	Configs
	cached, current types.UID
	err             error
}

func (store) ReadinessCheck() error { return nil }

func (s store) Get(_ context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	uid, err := s.current, s.err
	if options.ResourceVersion == "0" {
		uid, err = s.cached, nil
	}
	if err == nil && uid == "" {
		err = apierrors.NewNotFound(apps.Resource("deploymentconfigs"), name)
	}
	return &apps.DeploymentConfig{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: uid}}, err
}

func (s store) List(context.Context, *internalversion.ListOptions) (runtime.Object, error) {
	list := &apps.DeploymentConfigList{}
	if s.current != "" {
		list.Items = append(list.Items, apps.DeploymentConfig{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: s.current}})
	}
	return list, s.err
}

// fixture is a host with the ReplicationController shop/web-1.
type fixture struct {
	*Sweep
	t      *testing.T
	host   *metadatafake.FakeMetadataClient
	events *record.FakeRecorder
	// refusal is the verb that the host forbids, or "undo" for an admission that undoes each patch.
	refusal atomic.Value
}

func newFixture(t *testing.T, configs store, refusal string, owners ...metav1.OwnerReference) *fixture {
	rc := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-1", OwnerReferences: owners}}
	rc.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ReplicationController"))
	kinds := metadatafake.NewTestScheme()
	kinds.AddKnownTypeWithName(rc.GroupVersionKind(), &metav1.PartialObjectMetadata{})
	f := &fixture{t: t, host: metadatafake.NewSimpleMetadataClient(kinds, rc), events: record.NewFakeRecorder(100)}
	f.refusal.Store(refusal)
	f.host.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if action.GetVerb() == "patch" && f.refusal.Load() == "undo" {
			return true, rc, nil
		}
		return action.GetVerb() == f.refusal.Load(), nil, forbidden
	})
	f.Sweep = &Sweep{Host: f.host, Configs: configs, Recorder: f.events}
	return f
}

func (f *fixture) expectOwners(want ...metav1.OwnerReference) {
	f.t.Helper()
	rc, err := f.host.Tracker().Get(replicationControllers, "shop", "web-1")
	if err != nil {
		f.t.Fatal(err)
	}
	if got := rc.(metav1.Object).GetOwnerReferences(); !slices.Equal(got, want) {
		f.t.Errorf("the owners are %v, want %v", got, want)
	}
}

func (f *fixture) expectEvent(want string) {
	f.t.Helper()
	var got string
	if len(f.events.Events) > 0 {
		got = strings.Fields(<-f.events.Events)[1]
	}
	if got != want {
		f.t.Errorf("got the Event %q, want %q", got, want)
	}
}

func TestOnlyWhatEtcdLacksIsOrphaned(t *testing.T) {
	type owners = []metav1.OwnerReference
	for name, test := range map[string]struct {
		store         store
		before, after owners
		wantEvent     string
		wantError     bool
	}{
		"the config is stored":         {store: store{cached: "config", current: "config"}, before: owners{config, anchor}, after: owners{config, anchor}},
		"the cache lacks it":           {store: store{current: "config"}, before: owners{config}, after: owners{config}},
		"the cache has an older one":   {store: store{cached: "older", current: "config"}, before: owners{config}, after: owners{config}},
		"the owner is OpenShift's":     {before: owners{openShift}, after: owners{openShift}},
		"etcd is down":                 {store: store{err: errors.New("down")}, before: owners{config}, after: owners{config}, wantError: true},
		"the config is lost":           {before: owners{config}, wantEvent: "Orphaned"},
		"another has its name":         {store: store{cached: "other", current: "other"}, before: owners{config}, wantEvent: "Orphaned"},
		"no config can have its name":  {store: store{err: apierrors.NewBadRequest("bad name")}, before: owners{config}, wantEvent: "Orphaned"},
		"the anchor goes, others stay": {before: owners{config, anchor, openShift}, after: owners{openShift}, wantEvent: "Orphaned"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.store, "", test.before...)
			if err := f.Start(t.Context()); (err != nil) != test.wantError || f.done() == test.wantError {
				t.Errorf("got the error %v, and it is done: %t", err, f.done())
			}
			f.expectOwners(test.after...)
			f.expectEvent(test.wantEvent)
		})
	}
}

func TestWhatTheHostRefusesIsTriedUntilItIsDone(t *testing.T) {
	for refusal, wantEvent := range map[string]string{"list": "", "patch": "FailedOrphan", "undo": "FailedOrphan"} {
		t.Run(refusal, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, store{}, refusal, config)
				if err := f.Start(t.Context()); err != nil {
					t.Fatal(err)
				}
				var finished atomic.Bool
				go func() { f.Finish(t.Context()); finished.Store(true) }()
				if time.Sleep(5*retryPeriod + time.Second); finished.Load() {
					t.Error("it gave up")
				}
				f.expectOwners(config)
				f.expectEvent(wantEvent)

				f.refusal.Store("")
				f.host.ClearActions()
				if time.Sleep(retryPeriod); !finished.Load() {
					t.Error("it has not finished")
				}
				f.expectOwners()
				searched := slices.ContainsFunc(f.host.Actions(), func(action clienttesting.Action) bool { return action.GetVerb() == "list" })
				if searched && refusal != "list" {
					t.Error("it searched a second time")
				}
			})
		})
	}
}

func TestOnlyTheGarbageCollectorIsKeptFromLearningOfALoss(t *testing.T) {
	const (
		all, inShop = "deploymentconfigs", "namespaces/shop/deploymentconfigs"
		passedOn    = http.StatusTeapot
	)
	for name, test := range map[string]struct {
		refusal, path string
		store         store
		wholeObjects  bool
		want          int
		wantListed    []types.UID
	}{
		"a get of the owner":             {refusal: "patch", path: inShop + "/web", want: http.StatusServiceUnavailable},
		"a user's get":                   {refusal: "patch", path: inShop + "/web", wholeObjects: true, want: passedOn},
		"a get of another name":          {refusal: "patch", path: inShop + "/db", want: passedOn},
		"a get in another namespace":     {refusal: "patch", path: "namespaces/bank/deploymentconfigs/web", want: passedOn},
		"a get of another resource":      {refusal: "patch", path: "namespaces/shop/scaletargets/web", want: passedOn},
		"a get once it is orphaned":      {path: inShop + "/web", want: passedOn},
		"any get before the search":      {refusal: "list", path: inShop + "/db", want: http.StatusServiceUnavailable},
		"a list before the search":       {refusal: "list", path: all, want: passedOn},
		"a list":                         {refusal: "patch", path: all, want: http.StatusOK, wantListed: []types.UID{"config"}},
		"a list where the name is taken": {refusal: "patch", path: all, store: store{current: "other"}, want: http.StatusOK, wantListed: []types.UID{"other"}},
		"a list of a namespace":          {refusal: "patch", path: inShop, want: passedOn},
		"a list by label":                {refusal: "patch", path: all + "?labelSelector=a", want: passedOn},
		"a watch":                        {refusal: "patch", path: all + "?watch=true", want: passedOn},
		"a watch that lists":             {refusal: "patch", path: all + "?watch=true&sendInitialEvents=true", want: http.StatusBadRequest},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.store, test.refusal, config)
			if err := f.Start(t.Context()); err != nil {
				t.Fatal(err)
			}
			r, w := httptest.NewRequest(http.MethodGet, "/apis/apps.scalebridge.dev/v1/"+test.path, nil), httptest.NewRecorder()
			if !test.wholeObjects {
				r.Header.Set("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json")
			}
			next := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(passedOn) })
			filters.WithRequestInfo(f.Filter(next, scheme.Codecs), &request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")}).ServeHTTP(w, r)

			var list metav1.PartialObjectMetadataList
			_ = json.Unmarshal(w.Body.Bytes(), &list) // Any other answer lists nothing.
			var listed []types.UID
			for _, item := range list.Items {
				listed = append(listed, item.UID)
			}
			if w.Code != test.want || !slices.Equal(listed, test.wantListed) {
				t.Errorf("got %d with %q, want %d with %q", w.Code, listed, test.want, test.wantListed)
			}
		})
	}
}
