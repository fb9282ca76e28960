package embeddedetcd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"scalebridge.dev/scalebridge/internal/apiserver/certificates"
	"scalebridge.dev/scalebridge/internal/apiserver/storeidentity"
)

// A trio is three members in this process, with their real record and certificates in a fake host.
type trio struct {
	t        *testing.T
	host     *fake.Clientset
	record   storeidentity.Record
	members  []Member
	nodes    [3]*node
	quota    int64
	validity time.Duration
}

// A node is started again whenever its member fails, as a pod would be.
type node struct {
	dir  string
	log  ktesting.Buffer
	stop func()

	mu     sync.Mutex
	server *Server
}

func newTrio(t *testing.T) *trio {
	t.Parallel()
	c := &trio{t: t, host: fake.NewClientset(), validity: time.Hour}
	c.record = storeidentity.Record{Host: c.host, Namespace: "system"}
	// The fake knows no resourceVersion, on which the record and the Secret rely.
	var writing sync.Mutex
	version := 0
	c.host.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		write, ok := action.(clienttesting.CreateAction)
		if !ok {
			return false, nil, nil
		}
		writing.Lock()
		defer writing.Unlock()
		object := write.GetObject().(metav1.Object)
		stored, err := c.host.Tracker().Get(action.GetResource(), action.GetNamespace(), object.GetName())
		if err == nil && action.GetVerb() == "update" && stored.(metav1.Object).GetResourceVersion() != object.GetResourceVersion() {
			return true, nil, apierrors.NewConflict(action.GetResource().GroupResource(), object.GetName(), errors.New("it has changed"))
		}
		version++
		object.SetResourceVersion(strconv.Itoa(version))
		return clienttesting.ObjectReaction(c.host.Tracker())(action)
	})
	var pairs []string
	for i := range c.nodes {
		pairs = append(pairs, fmt.Sprintf("m%d=https://%s", i, freeAddress()))
		c.nodes[i] = &node{dir: t.TempDir(), stop: func() {}}
	}
	var err error
	c.members, err = ParseMembers(pairs)
	must(t, err)
	t.Cleanup(func() { c.kill(0, 1, 2) })
	return c
}

var takenPorts sync.Map

// freeAddress is below the ephemeral ports, so that no connection takes it while its member is down.
func freeAddress() string {
	for {
		address := fmt.Sprintf("127.0.0.1:%d", 5000+rand.IntN(5000))
		if _, taken := takenPorts.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
}

// launch does not wait.
func (c *trio) launch(which ...int) {
	for _, i := range which {
		n := c.nodes[i]
		logger := ktesting.NewLogger(c.t, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(0)))
		n.log = logger.GetSink().(ktesting.Underlier).GetBuffer()
		ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), logger.WithName(c.members[i].Name)))
		keeper, err := certificates.NewKeeper(ctx, certificates.Config{Secrets: c.host.CoreV1().Secrets("system"), SecretName: "peers", Host: PeerHost, Validity: c.validity, Peers: true})
		must(c.t, err)
		cluster := Cluster{Members: c.members, Name: c.members[i].Name, BindAddress: net.IPv4(127, 0, 0, 1), Credentials: keeper, Record: c.record, heartbeat: 30 * time.Millisecond}
		var running sync.WaitGroup
		running.Go(func() { keeper.Run(ctx) })
		running.Go(func() {
			for ctx.Err() == nil {
				s, err := StartMember(ctx, Config{Dir: n.dir, QuotaBytes: c.quota}, cluster)
				if err != nil {
					klog.FromContext(ctx).Info("Did not start", "err", err)
					return
				}
				n.set(s)
				klog.FromContext(ctx).Info("Stopping", "err", s.Wait(ctx))
				n.set(nil)
				// A leader that is killed hands nothing over.
				s.etcd.Server.HardStop()
				s.Close()
			}
		})
		n.stop = func() { cancel(); running.Wait() }
	}
}

func (n *node) set(s *Server) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.server = s
}

// use fails if the member does not serve.
func (n *node) use(do func(context.Context, *Server) error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.server == nil {
		return errors.New("it does not serve")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return do(ctx, n.server)
}

func (c *trio) kill(which ...int) {
	for _, i := range which {
		c.nodes[i].stop()
	}
}

func (c *trio) wipe(which ...int) {
	c.kill(which...)
	for _, i := range which {
		c.nodes[i].dir = c.t.TempDir()
	}
}

// until tries a member until it does not fail.
func (c *trio) until(i int, what string, do func(context.Context, *Server) error) {
	c.t.Helper()
	var last string
	eventually(c.t, fmt.Sprintf("m%d %s", i, what), func() bool {
		err := c.nodes[i].use(do)
		if err != nil && err.Error() != last {
			last = err.Error()
			c.t.Logf("m%d: %s", i, last)
		}
		return err == nil
	})
}

func (c *trio) put(i int, value string) {
	c.t.Helper()
	c.until(i, "takes a write", func(ctx context.Context, s *Server) error {
		_, err := s.Client.Put(ctx, "key", value)
		return err
	})
}

// expectWhole waits for one cluster of three voters. The first answer of each must be the value.
func (c *trio) expectWhole(value string) {
	c.t.Helper()
	clusters := map[uint64]bool{}
	for i := range c.nodes {
		c.until(i, "is one of three voters", func(ctx context.Context, s *Server) error {
			got, err := s.Client.Get(ctx, "key")
			if err != nil {
				return err
			}
			if len(got.Kvs) != 1 || string(got.Kvs[0].Value) != value {
				c.t.Fatalf("m%d has %v, want %q", i, got.Kvs, value)
			}
			clusters[got.Header.ClusterId] = true
			if cluster := s.etcd.Server.Cluster(); len(cluster.Members()) != 3 || s.Health() == nil {
				return fmt.Errorf("the members are %v", seatsOf(cluster.Members()))
			}
			for name, up := range s.Health().Up {
				if !up {
					return fmt.Errorf("%s is not up", name)
				}
			}
			return nil
		})
	}
	if len(clusters) != 1 {
		c.t.Fatalf("there are %d clusters", len(clusters))
	}
}

// form starts a new cluster that has a value.
func (c *trio) form(value string) {
	c.t.Helper()
	c.launch(0, 1, 2)
	c.put(0, value)
	c.expectWhole(value)
}

// expectWaiting waits until a member says why it does not serve.
func (c *trio) expectWaiting(i int, reason string) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("m%d says %q", i, reason), func() bool {
		if c.nodes[i].use(func(context.Context, *Server) error { return nil }) == nil {
			c.t.Fatalf("m%d serves", i)
		}
		return strings.Contains(c.nodes[i].log.String(), reason)
	})
}

func (c *trio) expectNoRestart(which ...int) {
	c.t.Helper()
	for _, i := range which {
		if log := c.nodes[i].log.String(); strings.Contains(log, "Stopping") {
			c.t.Errorf("m%d had to start again:\n%s", i, log)
		}
	}
}

func (c *trio) snapshot(i int) []byte {
	c.t.Helper()
	var out bytes.Buffer
	must(c.t, Snapshot(c.t.Context(), c.nodes[i].dir, &out))
	return out.Bytes()
}

func (c *trio) restore(i int, snapshot []byte) {
	c.t.Helper()
	eventually(c.t, "the directory is free", func() bool {
		_, err := Restore(c.nodes[i].dir, bytes.NewReader(snapshot))
		if !errors.Is(err, errLocked) {
			must(c.t, err)
		}
		return err == nil
	})
}

// copyOf copies the directory of a member that is stopped.
func (c *trio) copyOf(i int) string {
	dir := c.t.TempDir()
	must(c.t, os.CopyFS(filepath.Join(dir, memberName), os.DirFS(filepath.Join(c.nodes[i].dir, memberName))))
	return dir
}

// alone runs a single server on a member's directory.
func (c *trio) alone(i int, use func(*Server)) error {
	s, err := Start(c.t.Context(), Config{Dir: c.nodes[i].dir})
	if err != nil {
		return err
	}
	defer s.Close()
	config := storeidentity.Config(c.record)
	config.Etcd = s.Client
	if _, err := storeidentity.Claim(c.t.Context(), config); err != nil {
		return err
	}
	if err := c.record.ServeAlone(c.t.Context(), s.Restored); err != nil {
		return err
	}
	use(s)
	return nil
}
