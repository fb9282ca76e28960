package members

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
)

const server = "server: 'https://127.0.0.1/s3cr3t'"

var selfContained = kubeconfigWith(server, "token: "+token)

func TestAKubeconfigThatIsNotSelfContainedIsRefusedByName(t *testing.T) {
	file := filepath.Join(t.TempDir(), "s3cr3t")
	for kubeconfig, want := range map[string]string{
		kubeconfigWith(server, "exec: {apiVersion: client.authentication.k8s.io/v1, command: "+file+"}"): "it uses exec",
		kubeconfigWith(server, "auth-provider: {name: s3cr3t}"):                                          "it uses auth-provider",
		kubeconfigWith(server, "tokenFile: "+file):                                                       "file path tokenFile",
		kubeconfigWith(server, "client-certificate: "+file):                                              "file path client-certificate;",
		kubeconfigWith(server, "client-key: "+file):                                                      "file path client-key",
		kubeconfigWith(server+", certificate-authority: "+file, ""):                                      "file path certificate-authority",
		selfContained + "- {name: s3cr3t, user: {tokenFile: " + file + "}}":                              "file path tokenFile",
		kubeconfigWith("", "token: "+token):                                                              "no cluster with a server",
		kubeconfigWith(server, "token: s3cr3t, username: s3cr3t, password: s3cr3t"):                      "not valid",
		strings.Replace(selfContained, "current-context: x", "current-context: s3cr3t", 1):               "current-context",
		strings.Replace(selfContained, "user: u", "user: s3cr3t", 1):                                     "a user that it does not define",
		"users: s3cr3t": "not a kubeconfig",
	} {
		_, err := parseKubeconfig([]byte(kubeconfig))
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "s3cr3t") {
			t.Errorf("got %q, want %q and no contents, for:\n%s", message, want, kubeconfig)
		}
	}
}

func TestAKubeconfigIsReadAsEditorsWriteIt(t *testing.T) {
	for name, kubeconfig := range map[string]string{
		"plain":           selfContained,
		"CRLF":            strings.ReplaceAll(selfContained, "\n", "\r\n"),
		"byte order mark": "\ufeff" + selfContained,
		"document marker": "---" + selfContained,
	} {
		if config, err := parseKubeconfig([]byte(kubeconfig)); err != nil || config.BearerToken != token {
			t.Errorf("%s: got %v, %v", name, config, err)
		}
	}
}

func TestADamagedKubeconfigIsNeverQuoted(t *testing.T) {
	const noise = "{}[]:,'\"\n\t -&*!\x00\xff0"
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		damaged := []byte(selfContained)
		for range 1 + random.IntN(3) {
			damaged[random.IntN(len(damaged))] = noise[random.IntN(len(noise))]
		}
		config, err := parseKubeconfig(damaged)
		if strings.Contains(fmt.Sprint(err), "s3cr3t") || (err == nil && config.Host == "") {
			t.Fatalf("got %v, %v for %q", config, err, damaged)
		}
	}
}

func TestAKubeconfigThatExposesCredentialsIsRefusedByName(t *testing.T) {
	for cluster, want := range map[string]string{
		"server: 'http://127.0.0.1/s3cr3t'":                        "its server is not an https://",
		"server: 'HTTP://user:s3cr3t@127.0.0.1'":                   "its server is not an https://",
		"server: '127.0.0.1:6443'":                                 "its server is not an https://",
		"server: 'http://127.0.0.1', proxy-url: 'https://proxy'":   "its server is not an https://",
		server + ", insecure-skip-tls-verify: true":                "insecure-skip-tls-verify",
		"server: '127.0.0.1:6443', insecure-skip-tls-verify: true": "its server is not an https://",
		server + ", proxy-url: 'http://user:s3cr3t@proxy'":         "its proxy-url",
		server + ", proxy-url: 'socks5://user:s3cr3t@proxy'":       "its proxy-url",
		// These keep the credentials inside verified TLS.
		server: "",
		server + ", proxy-url: 'https://user:s3cr3t@proxy'": "",
		server + ", proxy-url: 'http://proxy'":              "",
		server + ", proxy-url: 'socks5://proxy'":            "",
	} {
		config, err := parseKubeconfig([]byte(kubeconfigWith(cluster, "token: "+token)))
		if err != nil {
			t.Fatalf("%s: %v", cluster, err)
		}
		err = checkTransport(config)
		if (err == nil) != (want == "") {
			t.Errorf("%s: got %v, want %q", cluster, err, want)
		} else if message := fmt.Sprint(err); err != nil && (!strings.Contains(message, want) || !strings.Contains(message, InsecureFlag) || strings.Contains(message, "s3cr3t")) {
			t.Errorf("%s: got %q, want %q, the flag and no contents", cluster, message, want)
		}
	}
}

func TestAnUnverifiedClusterGetsNoRequestUnlessThatIsAllowed(t *testing.T) {
	for _, allowed := range []bool{false, true} {
		east := newAPIServer(t, apiState{replicas: 3})
		unverified := kubeconfigWith(fmt.Sprintf("server: %q, insecure-skip-tls-verify: true", east.URL), "token: "+token)
		clusters := clustersOf(t, newAPIServer(t, apiState{kubeconfig: unverified}), brisk)
		clusters.config.AllowInsecure = allowed
		_, err := clusters.Read(t.Context(), remoteWeb)
		if contacted := east.state().pings > 0; (err == nil) != allowed || contacted != allowed {
			t.Errorf("allowed: %t, but the read gave %v, and the cluster was contacted: %t", allowed, err, contacted)
		}
	}
}
