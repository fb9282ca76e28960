package apiserver

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"scalebridge.dev/scalebridge/internal/apiserver/hostinformers"
	"scalebridge.dev/scalebridge/internal/hpa/settings"
	"scalebridge.dev/scalebridge/internal/kube/optin"
)

func TestMain(m *testing.M) {
	// The last handler pauses by the real time of the previous error, which a fake clock takes for decades.
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1]
	m.Run()
}

func fakeHost(client *fake.Clientset) *host {
	return &host{client: client, informers: hostinformers.New(informers.NewSharedInformerFactory(client, 0))}
}

// failWhile has the host answer a verb on a resource with err, for as long as the result is true.
func failWhile(client *fake.Clientset, verb, resource string, err error) *atomic.Bool {
	var failing atomic.Bool
	client.PrependReactor(verb, resource, func(clienttesting.Action) (bool, runtime.Object, error) { return failing.Load(), nil, err })
	return &failing
}

// listener has an address, and no socket.
type listener struct{ net.Listener }

func (listener) Addr() net.Addr { return &net.TCPAddr{Port: defaultPort} }

func TestControllersRunOnlyOnSyncedCachesAndUnderTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		outage := failWhile(client, "*", "leases", errors.New("the host is down"))
		w := &wiring{options: &options{namespace: "system"}, host: fakeHost(client), config: &genericapiserver.RecommendedConfig{}, synced: make(chan struct{})}
		w.config.SecureServing = &genericapiserver.SecureServingInfo{Listener: listener{}}
		const stopping = 3 * time.Second
		var running atomic.Int32
		w.controllers = append(w.controllers, func(ctx context.Context) {
			running.Add(1)
			defer running.Add(-1)
			<-ctx.Done()
			time.Sleep(stopping)
		})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go w.campaign(ctx)

		for _, step := range []struct {
			name        string
			do          func()
			after       time.Duration
			wantRunning int32
			wantHeld    bool
		}{
			{"the caches are syncing", func() {}, time.Minute, 0, false},
			{"they have synced", func() { close(w.synced) }, time.Minute, 1, true},
			{"the Lease cannot be renewed", func() { outage.Store(true) }, leaseDuration + stopping, 0, true},
			{"the host is back", func() { outage.Store(false) }, time.Minute, 1, true},
			{"the controller is stopping", stop, stopping - time.Second, 1, true},
			{"it has stopped", func() {}, 2 * time.Second, 0, false},
		} {
			step.do()
			time.Sleep(step.after)
			synctest.Wait()
			lease, err := client.Tracker().Get(coordinationv1.SchemeGroupVersion.WithResource("leases"), "system", leaseName)
			held := err == nil && *lease.(*coordinationv1.Lease).Spec.HolderIdentity != ""
			if got := running.Load(); got != step.wantRunning || held != step.wantHeld {
				t.Fatalf("%s: %d controllers run, and the Lease is held: %t; want %d and %t", step.name, got, held, step.wantRunning, step.wantHeld)
			}
		}
	})
}

func TestARefusedCacheHoldsBackItsControllerButNotTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		refused := failWhile(client, "list", "replicationcontrollers", apierrors.NewForbidden(corev1.Resource("replicationcontrollers"), "", errors.New("no rule")))
		refused.Store(true)
		w := &wiring{host: fakeHost(client)}
		w.host.informers.Core().V1().ReplicationControllers().Informer()
		w.host.informers.Start(t.Context().Done())
		w.host.informers.WaitForCacheSync(t.Context().Done())

		var ran atomic.Bool
		go w.onceWorkloadsAreListed(func(context.Context) { ran.Store(true) })(t.Context())
		if time.Sleep(2 * time.Minute); ran.Load() {
			t.Error("the controller ran on an empty cache")
		}
		refused.Store(false)
		if time.Sleep(2 * time.Minute); !ran.Load() {
			t.Error("the controller did not run once the right was granted")
		}
	})
}

func TestPodsAreWatchedWhereAnyPartHasALabel(t *testing.T) {
	w := &wiring{host: fakeHost(fake.NewSimpleClientset())}
	w.inUse = append(w.inUse, w.labelled(optin.Guard), w.labelled(optin.Knative))
	for name, labels := range map[string]map[string]string{"a": {optin.Guard.Key: "observe"}, "b": {optin.Knative.Key: "retire"}, "c": {optin.KeepCount.Key: "enabled"}, "d": nil} {
		must(t, w.host.informers.Core().V1().Namespaces().Informer().GetStore().Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}))
	}
	if got := w.namespacesInUse(); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %q, want a and b", got)
	}
}

func TestOnlyWhoAsksAboutAResourceIsToldTheSettings(t *testing.T) {
	for _, test := range []struct {
		isResource bool
		ask, want  string
	}{{true, "1", "encoded"}, {true, "", ""}, {false, "1", ""}} {
		ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{IsResourceRequest: test.isResource})
		r, w := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), httptest.NewRecorder()
		r.Header.Set(settings.Header, test.ask)
		withSettings(http.NotFoundHandler(), "encoded").ServeHTTP(w, r)
		if got := w.Header().Get(settings.Header); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
