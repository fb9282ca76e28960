package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Users whom tests meet.
const (
	AdminUser  = "admin"
	HPAUser    = "system:serviceaccount:kube-system:horizontal-pod-autoscaler"
	ServerUser = "system:serviceaccount:" + ServerNamespace + ":scalebridge"

	frontProxyUser = "front-proxy-client"
)

// basicControllers always run: roles and ServiceAccounts depend on them.
var basicControllers = []string{"clusterrole-aggregation-controller", "serviceaccount-controller"}

// workloadControllers are those that act on workloads and on Scalebridge's objects.
// The others would only cost CPU.
var workloadControllers = []string{
	"deployment-controller",
	"disruption-controller",
	"garbage-collector-controller",
	"horizontal-pod-autoscaler-controller",
	"namespace-controller",
	"replicaset-controller",
	"replicationcontroller-controller",
	"resourcequota-controller",
	"statefulset-controller",
}

func (c *Cluster) startAPIServer(ctx context.Context) (err error) {
	if c.hostPort, err = FreePort(); err != nil {
		return err
	}
	if c.CA, err = NewAuthority("cluster-ca"); err != nil {
		return err
	}
	if c.options.NodeAddress != "" {
		c.CA.addresses = []net.IP{net.ParseIP(c.options.NodeAddress), net.ParseIP(kubernetesService)}
	}
	token := rand.Text()
	if err := errors.Join(
		c.CA.IssueFiles(c.path("host"), "kube-apiserver"),
		c.ReplaceFrontProxyCA(),
		os.WriteFile(c.path("tokens.csv"), fmt.Appendf(nil, "%s,%s,1,system:masters\n", token, AdminUser), 0o600),
		os.WriteFile(c.path("audit-policy.yaml"), []byte(auditPolicy), 0o600),
	); err != nil {
		return err
	}
	admin := c.anonymousConfig()
	admin.BearerToken = token
	if c.Client, err = c.NewClient(AdminUser, admin); err != nil {
		return err
	}
	etcd, err := c.startHostEtcd(ctx)
	if err != nil {
		return err
	}
	forNodes := []string{
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--endpoint-reconciler-type=none",
		// No container runs, so a pod need not wait for its ServiceAccount.
		"--disable-admission-plugins=ServiceAccount",
	}
	if c.options.NodeAddress != "" {
		forNodes = c.apiServerFlagsForRealNode()
	}
	args := slices.Concat([]string{
		"--etcd-servers=" + etcd,
		"--secure-port=" + strconv.Itoa(c.hostPort),
		"--service-cluster-ip-range=" + ServiceRange,
		"--tls-cert-file=" + c.path("host.crt"),
		"--tls-private-key-file=" + c.path("host.key"),
		"--client-ca-file=" + c.path("host-ca.crt"),
		"--token-auth-file=" + c.path("tokens.csv"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path("host.key"),
		"--service-account-signing-key-file=" + c.path("host.key"),
		"--requestheader-client-ca-file=" + c.path("front-proxy-ca.crt"),
		"--requestheader-allowed-names=" + frontProxyUser,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + c.path("front-proxy.crt"),
		"--proxy-client-key-file=" + c.path("front-proxy.key"),
		"--audit-policy-file=" + c.path("audit-policy.yaml"),
		"--audit-log-path=" + c.path(auditLog),
		"--audit-log-maxsize=4096",
		"--allow-privileged",
	}, forNodes, c.options.APIServerFlags)
	c.APIServer = c.newProcess("kube-apiserver", filepath.Join(c.binDir, "kube-apiserver"), args, func(ctx context.Context) error {
		return probe(ctx, admin.Host+"/readyz")
	})
	return c.APIServer.Start(ctx)
}

// ReplaceFrontProxyCA gives the aggregator a client certificate from a new
// authority. kube-apiserver notices, and publishes the authority, by itself.
func (c *Cluster) ReplaceFrontProxyCA() error {
	ca, err := NewAuthority("front-proxy-ca")
	if err != nil {
		return err
	}
	return ca.IssueFiles(c.path("front-proxy"), frontProxyUser)
}

func (c *Cluster) configureControllerManager() error {
	client, err := c.User("system:kube-controller-manager")
	if err != nil {
		return err
	}
	controllers := c.options.Controllers
	if controllers == nil {
		controllers = workloadControllers
	}
	forNodes := []string{
		"--controllers=" + strings.Join(slices.Concat(basicControllers, controllers), ","),
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
		"--concurrent-horizontal-pod-autoscaler-syncs=32",
		"--horizontal-pod-autoscaler-sync-period=" + cmp.Or(c.options.HPAPeriod, DefaultHPAPeriod).String(),
		"--horizontal-pod-autoscaler-downscale-stabilization=" + DownscaleStabilization.String(),
		"--horizontal-pod-autoscaler-cpu-initialization-period=0",
		"--horizontal-pod-autoscaler-initial-readiness-delay=0",
	}
	if c.options.NodeAddress != "" {
		forNodes = []string{"--root-ca-file=" + c.path("host-ca.crt")}
	}
	args := slices.Concat([]string{
		"--kubeconfig=" + client.Kubeconfig,
		// Each controller then has its real identity and rights.
		"--use-service-account-credentials",
		"--leader-elect=false",
		"--secure-port=0",
	}, forNodes, c.options.ControllerManagerFlags)
	c.ControllerManager = c.newProcess("kube-controller-manager", filepath.Join(c.binDir, "kube-controller-manager"), args, c.controllersAct)
	return nil
}

// controllersAct stands in for the health endpoint that the controller manager
// does not serve here: it waits for the aggregated roles, then takes away a
// ServiceAccount and waits for it to come back.
func (c *Cluster) controllersAct(ctx context.Context) error {
	roles, err := c.Kube.RbacV1().ClusterRoles().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, role := range roles.Items {
		if role.AggregationRule != nil && len(role.Rules) == 0 {
			return fmt.Errorf("ClusterRole %s is not aggregated yet", role.Name)
		}
	}
	accounts := c.Kube.CoreV1().ServiceAccounts(metav1.NamespacePublic)
	if err := accounts.Delete(ctx, "default", metav1.DeleteOptions{}); err != nil {
		return err
	}
	return Poll(ctx, func(ctx context.Context) error {
		_, err := accounts.Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) anonymousConfig() *rest.Config {
	return &rest.Config{
		Host:            "https://" + address(c.hostPort),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.CA.PEM},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
}
