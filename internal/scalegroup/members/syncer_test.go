package members

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestAMemberThatCannotBeWatchedIsPolled(t *testing.T) {
	t.Parallel()
	host := newAPIServer(t, apiState{replicas: 3})
	var notified atomic.Int32
	f := clustersOf(t, host, brisk).StartSyncer(t.Context(), web, func() { notified.Add(1) })
	await(t, f, 3, "")
	host.edit(func(s *apiState) { s.replicas = 5 })
	await(t, f, 5, "")

	reads := host.state().reads
	eventually(t, "it was read five more times", func() bool { return host.state().reads > reads+5 })
	if n := notified.Load(); n != 2 {
		t.Errorf("notified %d times of 2 changes", n)
	}
}

func TestAWatchedMemberIsReadOnlyWhenItChanges(t *testing.T) {
	t.Parallel()
	east := newAPIServer(t, apiState{replicas: 3, watchable: true})
	f := clustersOf(t, newAPIServer(t, apiState{kubeconfig: east.asKubeconfig()}), brisk).StartSyncer(t.Context(), remoteWeb, func() {})
	await(t, f, 3, "")

	var since apiState
	eventually(t, "20 heartbeats pass without a read", func() bool {
		now := east.state()
		if now.reads != since.reads {
			since = now
		}
		return now.pings >= since.pings+20
	})
	east.edit(func(s *apiState) { s.replicas = 5 })
	east.changed.send()
	await(t, f, 5, "")
}

func TestARefusedWriteIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	host := newAPIServer(t, apiState{replicas: 3, watchable: true, intercept: func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut {
			refuse(w, http.StatusUnprocessableEntity, "at most 5")
		}
		return r.Method == http.MethodPut
	}})
	f := clustersOf(t, host, brisk).StartSyncer(t.Context(), web, func() {})
	f.SetDesired(*await(t, f, 3, "").Scale, 6)
	await(t, f, 3, "cannot be scaled to 6: at most 5")
	host.edit(func(s *apiState) { s.intercept = nil })
	await(t, f, 6, "")
}

func TestADesiredCountIsNotWrittenToAnotherObjectOfTheSameName(t *testing.T) {
	t.Parallel()
	host := newAPIServer(t, apiState{replicas: 3})
	f := clustersOf(t, host, brisk).StartSyncer(t.Context(), web, func() {})
	predecessor := *await(t, f, 3, "").Scale
	predecessor.UID = "earlier"
	f.SetDesired(predecessor, 6)
	reads := host.state().reads
	eventually(t, "it was read three more times", func() bool { return host.state().reads > reads+3 })
	if n := host.state().writes; n > 0 {
		t.Errorf("%d writes", n)
	}
}

func TestAFrozenClusterKeepsItsLastCountAndGetsOnlyHeartbeats(t *testing.T) {
	t.Parallel()
	east := newAPIServer(t, apiState{replicas: 3, watchable: true})
	impatient := brisk
	impatient.request = 500 * time.Millisecond
	clusters := clustersOf(t, newAPIServer(t, apiState{kubeconfig: east.asKubeconfig()}), impatient)
	f := clusters.StartSyncer(t.Context(), remoteWeb, func() {})
	before := *await(t, f, 3, "").Scale

	frozen := east.edit(func(s *apiState) {
		s.intercept = func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true }
	})
	f.SetDesired(before, 9)
	await(t, f, 3, "does not answer in time")
	eventually(t, "two heartbeats have failed", func() bool { return east.state().pings > frozen.pings+2 })
	down := east.state()
	if _, err := clusters.Read(t.Context(), remoteWeb); err == nil {
		t.Error("a frozen cluster was read")
	}
	eventually(t, "one more has", func() bool { return east.state().pings > down.pings })
	if now := east.edit(func(s *apiState) { s.intercept, s.replicas = nil, 4 }); now.reads != down.reads {
		t.Errorf("%d reads went to a cluster that was known to be down", now.reads-down.reads)
	}

	// The desired count from before the outage has lapsed.
	await(t, f, 4, "")
	if n := east.state().writes; n > 0 {
		t.Errorf("%d writes", n)
	}
}

func TestAChangedSecretTakesEffectAndNoErrorShowsIt(t *testing.T) {
	t.Parallel()
	east, moved, gone := newAPIServer(t, apiState{replicas: 3}), newAPIServer(t, apiState{replicas: 7}), newAPIServer(t, apiState{})
	gone.Close()
	redirecting := newAPIServer(t, apiState{intercept: func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, moved.URL+r.URL.Path, http.StatusTemporaryRedirect)
		return true
	}})
	host := newAPIServer(t, apiState{kubeconfig: east.asKubeconfig()})
	f := clustersOf(t, host, brisk).StartSyncer(t.Context(), remoteWeb, func() {})
	await(t, f, 3, "")

	for _, step := range [][2]string{
		{"", "the Secret system/cluster-east is missing"},
		{token, "the kubeconfig in the Secret system/cluster-east is refused: it is not a kubeconfig"},
		{strings.Replace(east.asKubeconfig(), token, token+"-old", 1), "does not accept the credentials"},
		{kubeconfigWith("server: "+east.URL, "token: "+token), "certificate cannot be verified"},
		{kubeconfigWith("server: "+east.URL+", certificate-authority-data: czNjcjN0", "token: "+token), "a certificate or a key is malformed"},
		{gone.asKubeconfig(), "refuses connections"},
		{redirecting.asKubeconfig(), "HTTP status 307"},
	} {
		host.edit(func(s *apiState) { s.kubeconfig = step[0] })
		if message := await(t, f, 3, step[1]).ReadErr.Error(); strings.Contains(message, "s3cr3t") || strings.Contains(message, "127.0.0.1") {
			t.Errorf("%q shows a part of the kubeconfig", message)
		}
	}
	if moved.state().pings > 0 {
		t.Error("a redirect was followed")
	}
	host.edit(func(s *apiState) { s.kubeconfig = moved.asKubeconfig() })
	await(t, f, 7, "")
}

func TestAClusterOutlastsAnOutageOfTheHostButNotItsLastUser(t *testing.T) {
	t.Parallel()
	east := newAPIServer(t, apiState{replicas: 3})
	host := newAPIServer(t, apiState{kubeconfig: east.asKubeconfig()})
	clusters := clustersOf(t, host, brisk)
	f := clusters.StartSyncer(t.Context(), remoteWeb, func() {})
	await(t, f, 3, "")

	var failures atomic.Int32
	host.edit(func(s *apiState) {
		s.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			failures.Add(1)
			refuse(w, http.StatusServiceUnavailable, "etcd is down")
			return true
		}
	})
	eventually(t, "the Secret was unreadable twice", func() bool { return failures.Load() > 2 })
	east.edit(func(s *apiState) { s.replicas = 4 })
	await(t, f, 4, "")

	f.Stop()
	eventually(t, "the cluster is released", func() bool {
		_, open := clusters.remotes.Lookup(remoteWeb.Cluster, clusters.config.Namespace)
		return !open
	})
}
