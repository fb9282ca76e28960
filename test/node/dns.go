package node

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// serveDNS does the one part of a cluster's DNS that is needed: it finds POD.SERVICE.NAMESPACE.svc
// among the ready endpoints of a headless Service.
func (n *Node) serveDNS() {
	conn, err := net.ListenPacket("udp", net.JoinHostPort(address, "53"))
	clustertest.Must(n.t, err)
	ctx := n.t.Context()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	go func() {
		for buffer := make([]byte, 1500); ; {
			size, client, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			var query dnsmessage.Message
			if query.Unpack(buffer[:size]) != nil || len(query.Questions) != 1 {
				continue
			}
			question := query.Questions[0]
			reply := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
			if ip, found := n.lookUp(ctx, question.Name.String()); !found {
				reply.RCode = dnsmessage.RCodeNameError
			} else if question.Type == dnsmessage.TypeA {
				reply.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: &dnsmessage.AResource{A: ip.As4()}}}
			}
			if packed, err := reply.Pack(); err == nil {
				_, _ = conn.WriteTo(packed, client)
			}
		}
	}()
}

func (n *Node) lookUp(ctx context.Context, name string) (ip netip.Addr, found bool) {
	labels := strings.Split(strings.TrimSuffix(name, ".svc."), ".")
	if len(labels) != 3 {
		return ip, false
	}
	// The cache answers, since a member asks many times a second for one that is down.
	options := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + labels[1], ResourceVersion: "0"}
	list, err := n.Kube.DiscoveryV1().EndpointSlices(labels[2]).List(ctx, options)
	if err != nil {
		return ip, false
	}
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Hostname, "") == labels[0] && ptr.Deref(endpoint.Conditions.Ready, true) {
				return netip.MustParseAddr(endpoint.Addresses[0]), true
			}
		}
	}
	return ip, false
}
