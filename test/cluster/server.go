package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// A Server is one replica of Scalebridge. Start and Restart return once it is
// ready and its APIs answer through kube-apiserver.
type Server struct {
	*Process
	Port int

	cluster *Cluster
	service types.NamespacedName
	// outOfService is set while the balancer sends the replica no new connection.
	outOfService atomic.Bool
	isolated     atomic.Bool
}

// Ready is the replica's readiness probe.
func (s *Server) Ready(ctx context.Context) error {
	return probe(ctx, "https://"+address(s.Port)+"/readyz")
}

func (s *Server) serving(ctx context.Context) error {
	if err := s.Ready(ctx); err != nil {
		return err
	}
	if s.outOfService.Load() {
		return errors.New("the balancer has not yet seen that it is ready")
	}
	if slices.Contains(s.Args, "--register-openshift-group") && s.Flag("--serve-api") != "false" && s.Flag("--deployment-configs") != "false" {
		if _, err := s.cluster.Dynamic.Resource(APIServices).Get(ctx, "v1.apps.openshift.io", metav1.GetOptions{}); err != nil {
			return err
		}
	}
	return s.cluster.Serving(ctx)
}

// Direct returns an administrator's client of this very replica, past the
// aggregator: for its /metrics and profiles, or to tell replicas apart.
func (s *Server) Direct(ctx context.Context) (*Client, error) {
	bundle, err := s.caBundle(ctx)
	if err != nil {
		return nil, err
	}
	pair, err := s.cluster.CA.Issue(AdminUser, "system:masters")
	if err != nil {
		return nil, err
	}
	config := s.cluster.anonymousConfig()
	config.Host, config.ServerName = "https://"+address(s.Port), s.service.Name+"."+s.service.Namespace+".svc"
	config.CAData, config.CertData, config.KeyData = bundle, pair.Cert, pair.Key
	return s.cluster.NewClient(AdminUser, config)
}

// caBundle returns what kube-apiserver verifies the replica with.
func (s *Server) caBundle(ctx context.Context) ([]byte, error) {
	if s.Flag("--serve-api") == "false" {
		configuration, err := s.cluster.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, s.service.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return configuration.Webhooks[0].ClientConfig.CABundle, nil
	}
	registration, err := s.cluster.Dynamic.Resource(APIServices).Get(ctx, "v1.scalebridge.dev", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	bundle, _, _ := unstructured.NestedString(registration.Object, "spec", "caBundle")
	return base64.StdEncoding.DecodeString(bundle)
}

// Flag returns the value that the server gets for a flag such as "--data-dir".
func (s *Server) Flag(name string) string {
	for _, arg := range slices.Backward(s.Args) {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		}
	}
	return ""
}
