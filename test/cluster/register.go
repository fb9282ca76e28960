package cluster

import (
	"context"
	"encoding/base64"
	"os/exec"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// registerFor does what a server that has no --tls-secret cannot do for itself:
// it supplies a certificate, fills in caBundle and registers the OpenShift group.
func (c *Cluster) registerFor(ctx context.Context, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	help, err := exec.CommandContext(ctx, c.Server.Path, "--help").CombinedOutput()
	if err != nil || strings.Contains(string(help), "--tls-secret") {
		return objects, err
	}
	for _, s := range c.Servers {
		s.Args = slices.DeleteFunc(s.Args, func(arg string) bool {
			return strings.HasPrefix(arg, "--tls-secret") || arg == "--register-openshift-group"
		})
		s.Args = append(s.Args, "--tls-cert-file="+c.path("server.crt"), "--tls-private-key-file="+c.path("server.key"))
	}
	bundle := base64.StdEncoding.EncodeToString(c.CA.PEM)
	for _, obj := range objects {
		webhooks, _ := obj.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			_ = unstructured.SetNestedField(webhook.(map[string]any), bundle, "clientConfig", "caBundle")
		}
		if obj.GetKind() == "APIService" {
			_ = unstructured.SetNestedField(obj.Object, bundle, "spec", "caBundle")
		}
		if obj.GetName() == "v1.apps.scalebridge.dev" {
			twin := obj.DeepCopy()
			twin.SetName("v1.apps.openshift.io")
			_ = unstructured.SetNestedField(twin.Object, "apps.openshift.io", "spec", "group")
			objects = append(objects, twin)
		}
	}
	return objects, c.CA.IssueFiles(c.path("server"), "scalebridge."+ServerNamespace+".svc")
}
