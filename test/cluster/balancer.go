package cluster

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const probePeriod = 250 * time.Millisecond

// A balancer does for replicas what a Service does: a new connection goes to
// the next replica that passes its readiness probe, and an open one stays put.
type balancer struct {
	replicas []*Server
	next     atomic.Int64
}

func (c *Cluster) startBalancer() (port int, err error) {
	listener, err := listen(0)
	if err != nil {
		return 0, err
	}
	context.AfterFunc(c.lifetime, func() { _ = listener.Close() })
	b := &balancer{replicas: c.Servers}
	for _, replica := range b.replicas {
		go wait.UntilWithContext(c.lifetime, func(ctx context.Context) {
			replica.outOfService.Store(replica.Ready(ctx) != nil)
		}, probePeriod)
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go b.forward(c.lifetime, conn)
		}
	}()
	return portOf(listener), nil
}

func (b *balancer) forward(ctx context.Context, client net.Conn) {
	defer client.Close()
	first := int(b.next.Add(1))
	for n := range b.replicas {
		i := (first + n) % len(b.replicas)
		if b.replicas[i].outOfService.Load() {
			continue
		}
		replica, err := new(net.Dialer).DialContext(ctx, "tcp", address(b.replicas[i].Port))
		if err != nil {
			continue
		}
		// However one direction ends, closing its reader ends the other.
		go func() {
			_, _ = io.Copy(replica, client)
			_ = replica.Close()
		}()
		_, _ = io.Copy(client, replica)
		return
	}
}
