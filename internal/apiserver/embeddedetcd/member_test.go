package embeddedetcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/api/v3/version"
	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
)

func TestAnyMemberComesBackFromAKillOrALostVolume(t *testing.T) {
	c := newTrio(t)
	c.form("formed")
	for i := range c.nodes {
		c.wipe(i)
		value := fmt.Sprint("without ", i)
		c.put((i+1)%3, value)
		c.launch(i)
		c.expectWhole(value)
	}
	c.kill(0, 1, 2)
	c.launch(0, 1, 2)
	c.expectWhole("without 2")
}

func TestASingleServersStoreGrowsAndOnlyARestoreShrinksIt(t *testing.T) {
	c := newTrio(t)
	must(t, c.alone(0, func(s *Server) { put(t, s, "single") }))
	beforeGrowth := c.copyOf(0)
	c.launch(1, 2)
	c.expectWaiting(1, "which no member that answers has")
	c.launch(0)
	c.expectWhole("single")
	c.put(1, "grown")
	c.expectWhole("grown")
	backup := c.snapshot(2)

	t.Log("neither a member's directory nor the old one serves alone")
	c.kill(0, 1, 2)
	for _, dir := range []string{c.nodes[0].dir, beforeGrowth} {
		c.nodes[0].dir = dir
		if err := c.alone(0, func(*Server) {}); err == nil || !strings.Contains(err.Error(), "restore a snapshot") {
			t.Fatalf("got %v, want advice to restore", err)
		}
	}
	c.launch(0)
	c.expectWaiting(0, "an earlier copy of the store")
	c.launch(1, 2)
	c.expectWhole("grown")

	t.Log("the members' volumes are outdated once a single server has served")
	c.kill(0, 1, 2)
	c.restore(0, backup)
	must(t, c.alone(0, func(s *Server) { expectValue(t, s.Client, "grown"); put(t, s, "shrunk") }))
	c.launch(1, 2)
	c.expectWaiting(1, "an earlier copy of the store")
	c.launch(0)
	c.expectWhole("shrunk")
}

func TestTheLastVolumeBringsTheStoreBack(t *testing.T) {
	c := newTrio(t)
	c.form("kept")
	c.wipe(0, 1)
	c.launch(0, 1)
	c.expectWaiting(0, "the store is on m2, but has no quorum")
	c.until(2, "reports no quorum", func(_ context.Context, s *Server) error {
		if health := s.Health(); health.Quorum || health.Up["m0"] {
			return fmt.Errorf("%+v", health)
		}
		return nil
	})

	t.Log("the survivor gives a snapshot while it serves, while it is stopped, and while it waits")
	snapshots := [][]byte{c.snapshot(2)}
	c.kill(2)
	snapshots = append(snapshots, c.snapshot(2))
	c.launch(2)
	c.expectWaiting(2, "most members must be running")
	for _, snapshot := range append(snapshots, c.snapshot(2)) {
		dir := t.TempDir()
		_, err := Restore(dir, strings.NewReader(string(snapshot)))
		must(t, err)
		with(t, Config{Dir: dir}, func(s *Server) { expectValue(t, s.Client, "kept") })
	}
	c.restore(1, snapshots[0])
	c.put(1, "recovered")
	c.expectWhole("recovered")
}

func TestARestoreTakesOverUnlessTheOthersServedThroughIt(t *testing.T) {
	c := newTrio(t)
	c.form("old")
	backup := c.snapshot(1)
	c.put(0, "new")

	c.kill(0)
	c.restore(0, backup)
	c.put(1, "newer")
	c.launch(0)
	c.expectWhole("newer")
	if aside, _ := filepath.Glob(filepath.Join(c.nodes[0].dir, memberName+".before-*")); len(aside) != 2 {
		t.Errorf("want the member's copy and the restored one to be kept, but found %q", aside)
	}

	t.Log("one is restored while all are stopped, and the others start sooner")
	c.kill(0, 1, 2)
	c.restore(2, backup)
	c.launch(0, 1)
	c.put(0, "doomed")
	c.launch(2)
	c.put(2, "restored")
	for i := range 2 {
		eventually(t, "the others stop", func() bool { return strings.Contains(c.nodes[i].log.String(), "was replaced under the running server") })
	}
	c.expectWhole("restored")

	t.Log("all three are restored")
	c.kill(0, 1, 2)
	for i := range c.nodes {
		c.restore(i, backup)
	}
	c.launch(0, 1, 2)
	c.expectWhole("old")
}

func TestNoStoreIsMadeWhileTheHostReliesOnOne(t *testing.T) {
	c := newTrio(t)
	c.form("lost")
	identity, _, _, err := c.record.Read(t.Context())
	must(t, err)

	t.Log("the record is made again if it is deleted")
	must(t, c.host.CoreV1().ConfigMaps("system").Delete(t.Context(), "scalebridge-store", metav1.DeleteOptions{}))
	eventually(t, "it is back", func() bool {
		again, generation, _, _ := c.record.Read(t.Context())
		return again == identity && generation != 0
	})

	c.wipe(0, 1, 2)
	c.launch(0, 1, 2)
	c.expectWaiting(0, "--accept-new-store="+identity)

	t.Log("a snapshot of another store is not taken for it")
	other := t.TempDir()
	with(t, Config{Dir: other}, func(s *Server) { put(t, s, "foreign") })
	var foreign strings.Builder
	must(t, Snapshot(t.Context(), other, &foreign))
	c.restore(1, []byte(foreign.String()))
	c.expectWaiting(1, "refusing to serve")

	c.wipe(0, 1, 2)
	c.record.Abandon = identity
	c.form("anew")
}

func TestAnOutdatedOrDamagedDirectoryIsReplaced(t *testing.T) {
	c := newTrio(t)
	c.launch(0)
	c.put(0, "alone")
	c.kill(0)
	beforeJoins := []string{c.copyOf(0), c.copyOf(0)}
	c.form("formed")
	c.kill(0)
	rolledBack, ofOldSeat := c.copyOf(0), c.copyOf(0)
	c.launch(0)
	c.expectWhole("formed")

	for _, stale := range []struct {
		name  string
		spoil func(dir string) string
	}{
		{"from before its last start", func(string) string { return rolledBack }},
		{"from before anyone joined", func(string) string { return beforeJoins[0] }},
		{"damaged", func(dir string) string {
			must(t, os.WriteFile(filepath.Join(dir, memberName, "snap", "db"), []byte(strings.Repeat("damage", 1<<14)), 0o600))
			return dir
		}},
		{"half joined", func(dir string) string { must(t, standing{Phase: joining}.write(dir)); return dir }},
	} {
		t.Log(stale.name)
		c.kill(0)
		c.put(1, stale.name)
		c.nodes[0].dir = stale.spoil(c.nodes[0].dir)
		c.launch(0)
		c.expectWhole(stale.name)
	}

	t.Log("the others have restarted too, and remember nothing of it")
	for _, dir := range []string{ofOldSeat, beforeJoins[1]} {
		c.kill(0, 1, 2)
		c.nodes[0].dir = dir
		c.launch(1, 2)
		c.put(1, dir)
		c.launch(0)
		c.expectWhole(dir)
		c.expectNoRestart(1, 2)
	}

	c.kill(0, 1)
	c.nodes[0].dir = c.nodes[1].dir
	c.launch(0)
	c.expectWaiting(0, "give each server its own volume")
}

// Such a copy is the only voter that it knows of, and so has a quorum by itself.
func TestACopyFromBeforeAnotherHadAVoteDoesNotServeWhileTheOthersAreAway(t *testing.T) {
	c := newTrio(t)
	c.launch(0)
	c.put(0, "alone")
	c.kill(0)
	ofFounder, ofSponsor, afterLostRecord := c.copyOf(0), c.copyOf(0), c.copyOf(0)
	own, err := readStanding(ofSponsor)
	must(t, err)
	own.Phase = joined
	must(t, own.write(ofSponsor))
	c.form("formed")

	for _, dir := range []string{ofFounder, ofSponsor, afterLostRecord} {
		if dir == afterLostRecord {
			must(t, c.host.CoreV1().ConfigMaps("system").Delete(t.Context(), "scalebridge-store", metav1.DeleteOptions{}))
		}
		eventually(t, "the host knows of the others", func() bool {
			_, _, shared, _ := c.record.Read(t.Context())
			return shared
		})
		c.kill(0, 1, 2)
		c.nodes[0].dir = dir
		c.launch(0)
		c.expectWaiting(0, "before another member had a vote")
		c.launch(1, 2)
		c.expectWhole("formed")
	}
}

func TestAJoinMayBeCutShortAtAnyPoint(t *testing.T) {
	c := newTrio(t)
	c.form("kept")
	c.wipe(2)
	for _, reached := range []phase{empty, joining, joining, joined} {
		c.launch(2)
		// A join is over within a poll of eventually.
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			if own, _ := readStanding(c.nodes[2].dir); own.Phase == reached || own.Phase == joined {
				break
			}
		}
		c.kill(2)
		c.put(0, "kept")
	}
	c.launch(2)
	c.expectWhole("kept")
}

func TestAFullClusterMakesRoomByItself(t *testing.T) {
	c := newTrio(t)
	c.quota = 4 << 20
	c.form("value")
	c.until(0, "is full", func(ctx context.Context, s *Server) error {
		if _, err := s.Client.Put(ctx, "key", strings.Repeat("x", 512<<10)); !errors.Is(err, rpctypes.ErrNoSpace) {
			return errors.New("there is room")
		}
		return nil
	})
	for i := range c.nodes {
		eventually(t, "each has defragmented", func() bool { return strings.Contains(c.nodes[i].log.String(), "Defragmented") })
		c.put(i, "value")
	}
	c.expectWhole("value")
}

func TestMembersTrustOnlyEachOtherThroughRenewalsAndALostSecret(t *testing.T) {
	c := newTrio(t)
	c.validity = 6 * time.Second
	c.form("kept")
	secrets := c.host.CoreV1().Secrets("system")
	first, err := secrets.Get(t.Context(), "peers", metav1.GetOptions{})
	must(t, err)

	certificate, key, err := certutil.GenerateSelfSignedCertKey(PeerHost, nil, nil)
	must(t, err)
	stranger, err := tls.X509KeyPair(certificate, key)
	must(t, err)
	for name, certificates := range map[string][]tls.Certificate{"no certificate": nil, "another CA's": {stranger}} {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: certificates}}}
		if response, err := client.Get(c.members[0].URL.String() + reportPath); err == nil {
			t.Errorf("%s: %s", name, response.Status)
			_ = response.Body.Close()
		}
	}

	chain, err := certutil.ParseCertsPEM(first.Data["tls.crt"])
	must(t, err)
	eventually(t, "the first certificate has expired", func() bool { return time.Now().After(chain[0].NotAfter) })
	// The member that starts may be the first to miss the Secret, and make a CA of its own.
	c.wipe(1)
	must(t, secrets.Delete(t.Context(), "peers", metav1.DeleteOptions{}))
	c.launch(1)
	c.expectWhole("kept")
	c.expectNoRestart(0, 2)
}

func TestAMessageForAnotherSeatDoesNotStopItsSender(t *testing.T) {
	c := newTrio(t)
	c.form("kept")
	c.until(0, "is answered", func(ctx context.Context, s *Server) error {
		// An empty message is for the seat 0.
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.members[1].URL.String()+rafthttp.RaftPrefix, nil)
		must(t, err)
		request.Header.Set("X-Etcd-Cluster-ID", s.etcd.Server.Cluster().ID().String())
		request.Header.Set("X-Server-Version", version.Version)
		response, err := s.peer.transport.RoundTrip(request)
		if err != nil {
			return err
		}
		if response.StatusCode == http.StatusForbidden {
			t.Error("got 403, which etcd takes for its own removal: one outdated directory would stop the leader")
		}
		return response.Body.Close()
	})
}
