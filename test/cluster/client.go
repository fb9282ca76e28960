package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/scale"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned"
)

// A Client is one user's access to a cluster, with no rate limit.
type Client struct {
	UserName string
	Config   *rest.Config
	// Kubeconfig is the path of a file with the credentials inline.
	Kubeconfig string

	Kube        kubernetes.Interface
	Dynamic     dynamic.Interface
	Scalebridge versioned.Interface
	// Scales is client-go's scale client, the one that the HPA uses.
	Scales scale.ScalesGetter

	mapper  *restmapper.DeferredDiscoveryRESTMapper
	kubectl string
}

// User returns a client for any name, such as HPAUser, by client certificate.
// It has the rights that bindings give to that name and those groups.
func (c *Cluster) User(name string, groups ...string) (*Client, error) {
	pair, err := c.CA.Issue(name, groups...)
	if err != nil {
		return nil, err
	}
	config := c.anonymousConfig()
	config.CertData, config.KeyData = pair.Cert, pair.Key
	return c.NewClient(name, config)
}

// ServiceAccount returns a client with a token of that account, which it
// creates if need be.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (*Client, error) {
	accounts := c.Kube.CoreV1().ServiceAccounts(namespace)
	_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	const month = 30 * 24 * 60 * 60
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(month))}}
	if request, err = accounts.CreateToken(ctx, name, request, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	config := c.anonymousConfig()
	config.BearerToken = request.Status.Token
	return c.NewClient(serviceaccount.MakeUsername(namespace, name), config)
}

// NewClient returns a client for a variation of another's Config.
func (c *Cluster) NewClient(user string, config *rest.Config) (*Client, error) {
	kube, kubeErr := kubernetes.NewForConfig(config)
	dyn, dynErr := dynamic.NewForConfig(config)
	ours, oursErr := versioned.NewForConfig(config)
	if err := errors.Join(kubeErr, dynErr, oursErr); err != nil {
		return nil, err
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(kube.Discovery()))
	scales, err := scale.NewForConfig(rest.CopyConfig(config), learningMapper{mapper}, dynamic.LegacyAPIPathResolverFunc, scale.NewDiscoveryScaleKindResolver(kube.Discovery()))
	if err != nil {
		return nil, err
	}
	client := &Client{
		UserName: user, Config: config, Kubeconfig: c.path("kubeconfig-" + rand.Text()[:8]),
		Kube: kube, Dynamic: dyn, Scalebridge: ours, Scales: scales,
		mapper: mapper, kubectl: filepath.Join(c.binDir, "kubectl"),
	}
	const name = "scalebridge"
	return client, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData, TLSServerName: config.ServerName}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, client.Kubeconfig)
}

// A learningMapper reads discovery again when it misses a resource, since tests
// install new ones all the time.
type learningMapper struct {
	mapper *restmapper.DeferredDiscoveryRESTMapper
}

func (m learningMapper) ResourceFor(resource schema.GroupVersionResource) (schema.GroupVersionResource, error) {
	found, err := m.mapper.ResourceFor(resource)
	if meta.IsNoMatchError(err) {
		m.mapper.Reset()
		return m.mapper.ResourceFor(resource)
	}
	return found, err
}

// Kubectl returns a command of the cluster's own kubectl, as this user.
func (c *Client) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	return c.Command(ctx, c.kubectl, args...)
}

// Command returns a command whose KUBECONFIG is this user's, for oc, helm or a
// plugin. It neither reads nor writes the real ~/.kube.
func (c *Client) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	home := filepath.Dir(c.Kubeconfig)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "HOME="+home, "KUBECACHEDIR="+filepath.Join(home, "kube-cache"))
	cmd.SysProcAttr = childAttributes()
	return cmd
}
