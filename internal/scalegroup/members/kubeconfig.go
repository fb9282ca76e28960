package members

import (
	"errors"
	"fmt"
	"net/http"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// InsecureFlag is the server's flag for Config.AllowInsecure.
const InsecureFlag = "allow-insecure-member-clusters"

// parseKubeconfig returns the configuration in a self-contained kubeconfig. The libraries' errors
// quote their input, so none of them is passed on.
func parseKubeconfig(data []byte) (*rest.Config, error) {
	kubeconfig, err := clientcmd.Load(data)
	if err != nil {
		return nil, errors.New("it is not a kubeconfig in YAML or JSON; kubectl config view says what is wrong with it")
	}
	if err := checkSelfContained(kubeconfig); err != nil {
		return nil, err
	}
	current := kubeconfig.Contexts[kubeconfig.CurrentContext]
	if current == nil {
		return nil, errors.New("its current-context is missing or names no context")
	}
	if cluster := kubeconfig.Clusters[current.Cluster]; cluster == nil || cluster.Server == "" {
		return nil, errors.New("its current context names no cluster with a server")
	}
	if current.AuthInfo != "" && kubeconfig.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("its current context names a user that it does not define")
	}
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return nil, errors.New("its current context is not valid; try it with kubectl")
	}
	return config, nil
}

// checkTransport refuses a configuration whose credentials others on the network could read. A proxy
// only carries the TLS connection to the cluster, so what it can expose is its own password.
func checkTransport(config *rest.Config) error {
	const orElse = ", or start the server with --" + InsecureFlag
	// An address without a scheme is reached over HTTP.
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil || server.Scheme != "https" {
		return errors.New("its server is not an https:// address; give one" + orElse)
	}
	if config.Insecure {
		return errors.New("it uses insecure-skip-tls-verify, so anyone could pose as the cluster; give certificate-authority-data instead" + orElse)
	}
	if config.Proxy == nil {
		return nil
	}
	proxy, err := config.Proxy(&http.Request{URL: server})
	if safe := err == nil && (proxy.User == nil || proxy.Scheme == "https"); !safe {
		return errors.New("its proxy-url would send a user and password unencrypted; give an https:// proxy or leave them out" + orElse)
	}
	return nil
}

// checkSelfContained refuses whatever would make the server run a program or read one of its own
// files, such as its token, also in an entry that is not in use.
func checkSelfContained(kubeconfig *clientcmdapi.Config) error {
	const credentials = "a token, or client-certificate-data and client-key-data"
	for _, rule := range []struct {
		field, instead string
		broken         bool
	}{
		{"exec", credentials, some(kubeconfig.AuthInfos, func(u *clientcmdapi.AuthInfo) bool { return u.Exec != nil })},
		{"auth-provider", credentials, some(kubeconfig.AuthInfos, func(u *clientcmdapi.AuthInfo) bool { return u.AuthProvider != nil })},
		{"the file path tokenFile", "token", some(kubeconfig.AuthInfos, func(u *clientcmdapi.AuthInfo) bool { return u.TokenFile != "" })},
		{"the file path client-certificate", "client-certificate-data", some(kubeconfig.AuthInfos, func(u *clientcmdapi.AuthInfo) bool { return u.ClientCertificate != "" })},
		{"the file path client-key", "client-key-data", some(kubeconfig.AuthInfos, func(u *clientcmdapi.AuthInfo) bool { return u.ClientKey != "" })},
		{"the file path certificate-authority", "certificate-authority-data", some(kubeconfig.Clusters, func(c *clientcmdapi.Cluster) bool { return c.CertificateAuthority != "" })},
	} {
		if rule.broken {
			return fmt.Errorf("it uses %s; give %s instead", rule.field, rule.instead)
		}
	}
	return nil
}

func some[Entry any](entries map[string]*Entry, matches func(*Entry) bool) bool {
	for _, entry := range entries {
		if matches(entry) {
			return true
		}
	}
	return false
}
