package cluster

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"

	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const serviceTemplate = `
apiVersion: v1
kind: Service
metadata: {name: %s, namespace: kube-system}
spec: {type: ExternalName, externalName: localhost}
`

const apiServiceTemplate = `---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %[2]s.%[1]s}
spec:
  group: %[1]s
  version: %[2]s
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: %[3]s, namespace: kube-system, port: %[4]d}
  caBundle: %[5]s
`

func (c *Cluster) startSimulators(ctx context.Context) (err error) {
	// These end before kube-apiserver does, or they would complain of its loss.
	lifetime, cancel := context.WithCancel(c.lifetime)
	c.onStop(cancel)
	factory := informers.NewSharedInformerFactory(c.Kube, 0)
	pods := factory.Core().V1().Pods()
	if c.Kubelet, err = kubelet.New(c.Kube, pods); err != nil {
		return err
	}
	c.Metrics = metrics.NewServer(pods.Lister())
	factory.Start(lifetime.Done())
	go c.Kubelet.Run(lifetime)
	if c.options.NoMetrics {
		return nil
	}

	return c.Aggregate(ctx, "metrics", c.Metrics, metrics.APIs()...)
}

// Aggregate puts a handler behind the aggregator, as the Service of that name in
// kube-system, and waits until its APIs answer.
func (c *Cluster) Aggregate(ctx context.Context, name string, handler http.Handler, apis ...schema.GroupVersion) error {
	port, err := c.ServeTLS(name+".kube-system.svc", handler)
	if err != nil {
		return err
	}
	manifest := fmt.Sprintf(serviceTemplate, name)
	for _, api := range apis {
		manifest += fmt.Sprintf(apiServiceTemplate, api.Group, api.Version, name, port, base64.StdEncoding.EncodeToString(c.CA.PEM))
	}
	if err := c.Apply(ctx, "", manifest); err != nil {
		return err
	}
	return Poll(ctx, func(ctx context.Context) error { return c.served(ctx, apis) })
}

// ServeTLS serves a handler, such as a webhook, on a loopback port until Stop.
// Its certificate is from CA, for the name and for 127.0.0.1. Like Scalebridge, it
// speaks only HTTP/1.1, so that a benchmark compares like with like.
func (c *Cluster) ServeTLS(name string, handler http.Handler) (port int, err error) {
	pair, err := c.CA.Issue(name)
	if err != nil {
		return 0, err
	}
	cert, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return 0, err
	}
	listener, err := listen(0)
	if err != nil {
		return 0, err
	}
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{cert}},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
		Protocols:         new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	go func() { _ = server.ServeTLS(listener, "", "") }() // It returns at Close.
	c.onStop(func() { _ = server.Close() })
	return portOf(listener), nil
}
