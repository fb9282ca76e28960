package members

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	secretPrefix = "cluster-"
	secretKey    = "kubeconfig"
)

// period is a stretch of time in which a cluster is reached through one connection, or is out of
// reach for one reason.
type period struct {
	conn *connection
	err  error
	// over is done once the next period has begun.
	over context.Context
	end  context.CancelFunc
}

func newPeriod(conn *connection, err error) *period {
	p := &period{conn: conn, err: err}
	p.over, p.end = context.WithCancel(context.Background())
	return p
}

// cluster publishes its present period. That has neither a connection nor an error until the
// cluster has been tried.
type cluster struct {
	present atomic.Pointer[period]
}

func newCluster(conn *connection) *cluster {
	c := &cluster{}
	c.present.Store(newPeriod(conn, nil))
	return c
}

// publish has one caller at a time.
func (c *cluster) publish(conn *connection, err error) {
	old := c.present.Load()
	if old.conn == conn && sameError(old.err, err) {
		return
	}
	c.present.Store(newPeriod(conn, err))
	old.end()
	if old.conn != nil {
		old.conn.hangUp()
	}
}

// await returns the present period, once the cluster has been tried.
func (c *cluster) await(ctx context.Context) (*period, error) {
	for {
		p := c.present.Load()
		if p.conn != nil || p.err != nil {
			return p, nil
		}
		select {
		case <-p.over.Done():
		case <-ctx.Done():
			return nil, explain(ctx.Err())
		}
	}
}

// remote keeps the period of a registered cluster in step with its Secret and its health.
type remote struct {
	*cluster
	secrets           corev1client.SecretInterface
	namespace, secret string
	timing            timing
	allowInsecure     bool

	// kubeconfig is what the running heartbeat uses.
	kubeconfig    []byte
	stopHeartbeat func()
}

func (r *remote) run(ctx context.Context) {
	r.stopHeartbeat = func() {}
	defer r.giveUp(context.Canceled)
	poller := newPoller(ctx, r.timing, r.secret, r.secrets.Watch)
	for poller.wait(ctx, r.load(ctx), nil) {
	}
}

// load reads the Secret and acts on a change.
func (r *remote) load(ctx context.Context) outcome {
	request, cancel := context.WithTimeout(ctx, r.timing.request)
	defer cancel()
	secret, err := r.secrets.Get(request, r.secret, metav1.GetOptions{})
	name := r.namespace + "/" + r.secret
	switch {
	case apierrors.IsNotFound(err):
		r.giveUp(fmt.Errorf("the Secret %s is missing; an administrator registers the cluster by creating it, with the key %q", name, secretKey))
	case err != nil:
		// An outage of the host is no reason to drop a kubeconfig that works.
		if r.kubeconfig == nil {
			r.giveUp(fmt.Errorf("the Secret %s cannot be read: %w", name, explain(err)))
		}
	case len(secret.Data[secretKey]) == 0:
		r.giveUp(fmt.Errorf("the Secret %s has nothing under the key %q", name, secretKey))
	case !bytes.Equal(secret.Data[secretKey], r.kubeconfig):
		if err := r.use(ctx, secret.Data[secretKey]); err != nil {
			r.giveUp(fmt.Errorf("the kubeconfig in the Secret %s is refused: %w", name, err))
		}
	}
	if err != nil {
		return unfinished
	}
	return done
}

func (r *remote) giveUp(reason error) {
	r.stopHeartbeat()
	r.kubeconfig = nil
	r.publish(nil, reason)
}

func (r *remote) use(ctx context.Context, kubeconfig []byte) error {
	config, err := parseKubeconfig(kubeconfig)
	if err == nil && !r.allowInsecure {
		err = checkTransport(config)
	}
	if err != nil {
		return err
	}
	conn, err := connect(config, r.timing)
	if err != nil {
		return errors.New("its server, a certificate or a key is malformed; try it with kubectl")
	}
	r.stopHeartbeat()
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { r.heartbeat(ctx, conn) })
	r.kubeconfig, r.stopHeartbeat = kubeconfig, func() { cancel(); running.Wait() }
	return nil
}

// heartbeat tells a cluster that is quiet from one that is frozen, which a watch cannot. While the
// cluster is down it is also the only request to it, however many members it has.
func (r *remote) heartbeat(ctx context.Context, conn *connection) {
	var retry time.Duration
	for delay := time.Duration(0); sleep(ctx, delay); {
		err := conn.ping(ctx)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			r.publish(conn, nil)
			retry, delay = 0, r.timing.poll
		default:
			r.publish(nil, err)
			// A socket whose peer has vanished would be used again and again.
			conn.hangUp()
			retry = r.timing.backOff(retry)
			delay = retry
		}
	}
}
