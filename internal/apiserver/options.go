package apiserver

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/features"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	utilfeature "k8s.io/apiserver/pkg/util/feature"

	"scalebridge.dev/scalebridge/internal/apiserver/embeddedetcd"
	"scalebridge.dev/scalebridge/internal/apiserver/objectquota"
	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

const (
	defaultPort      = 10250
	defaultNamespace = "scalebridge-system"
	podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
	maxGuardTimeout  = 10 * time.Second
	minTLSValidity   = 10 * time.Second
	// etcdPrefix is part of the storage format: changing it would hide every stored object.
	etcdPrefix = "/registry/scalebridge.dev"
)

// options are the server's flags.
type options struct {
	serverRun   *genericoptions.ServerRunOptions
	recommended *genericoptions.RecommendedOptions

	// These choose the parts of the server.
	serveAPI, deploymentConfigs, knative, scaleIn bool

	kubeconfig          string
	dataDir             string
	etcdMembers         []string
	etcdName            string
	namespace           string
	autoscalerUsers     []string
	countSetters        []string
	guardWindow         time.Duration
	guardStartup        time.Duration
	guardTimeout        time.Duration
	rolloutGuard        string
	serveOpenShiftGroup bool
	imageStreamRegistry string

	acceptNewStore         string
	tlsSecret              string
	tlsValidity            time.Duration
	registerOpenShiftGroup bool
	allowInsecureMembers   bool
}

func newOptions() *options {
	o := &options{
		serverRun:   genericoptions.NewServerRunOptions(),
		recommended: genericoptions.NewRecommendedOptions(etcdPrefix, nil),
	}
	o.recommended.SecureServing.BindPort = defaultPort
	// With no --cert-dir the self-signed certificate stays in memory, not in the working directory.
	o.recommended.SecureServing.ServerCert.CertDirectory = ""
	// See drain.Filter.
	o.recommended.SecureServing.DisableHTTP2Serving = true
	// The server builds the host's client itself: the library's would be limited to 5 requests a second.
	o.recommended.CoreAPI = nil
	// A server that is stopping sends clients to another replica, and ends their watches itself.
	o.serverRun.ShutdownSendRetryAfter = true
	o.serverRun.ShutdownWatchTerminationGracePeriod = 2 * time.Second
	// The watch cache would keep a copy of its index for each recent write, which is a tenth of the heap at 10,000
	// objects, only so that the later pages of a list need not come from etcd. --feature-gates overrides this.
	utilruntime.Must(utilfeature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{string(features.ListFromCacheSnapshot): false}))
	objectquota.Register(o.recommended)
	return o
}

func (o *options) addFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.kubeconfig, "kubeconfig", "",
		"Kubeconfig of the host cluster, and the default of --authentication-kubeconfig and --authorization-kubeconfig. Leave it out in a pod.")
	fs.BoolVar(&o.serveAPI, "serve-api", true,
		"Serve Scalebridge's kinds. With false, the server needs no etcd, and only guards and keeps counts in labelled namespaces. That is refused while the kinds are in use.")
	fs.BoolVar(&o.deploymentConfigs, "deployment-configs", true,
		"Serve DeploymentConfigs, in either group, and roll them out. False is refused while any exists.")
	fs.BoolVar(&o.knative, "knative", false,
		"Retire Knative Revisions that are superseded and failing, in namespaces labelled scalebridge.dev/knative=retire.")
	fs.BoolVar(&o.scaleIn, "scale-in", false,
		"Have an autoscaler's decrease take idle pods and spare busy ones, in namespaces labelled scalebridge.dev/scale-in. It needs the rights and the policy of the chart's scaleIn.enabled.")
	fs.StringVar(&o.dataDir, "data-dir", "",
		"Directory of the embedded etcd, which is used when --etcd-servers is empty. Without --etcd-members it serves one replica, and opens no TCP port.")
	fs.StringSliceVar(&o.etcdMembers, "etcd-members", nil,
		"NAME=https://HOST:PORT for each of the servers whose embedded etcds form one cluster, in the same order on all. A server listens on its own URL's port, at --bind-address.")
	fs.StringVar(&o.etcdName, "etcd-name", "",
		"Which of --etcd-members this server is.")
	fs.StringVar(&o.namespace, "namespace", "",
		"The server's own namespace, for its Lease and Secrets. Defaults to the pod's, or else to "+defaultNamespace+".")
	fs.StringSliceVar(&o.autoscalerUsers, "autoscaler-users", []string{
		"system:serviceaccount:kube-system:horizontal-pod-autoscaler",
		"system:kube-controller-manager",
		"system:serviceaccount:keda:keda-operator",
		// GKE's HorizontalPodAutoscaler controller.
		"system:vpa-recommender",
	}, "Users whose writes count as an autoscaler's: they are guarded, and clamped where anyone else's would be refused.")
	fs.StringSliceVar(&o.countSetters, "count-setters", traces.DefaultSetters,
		"Field managers through which a person sets a count. The label scalebridge.dev/keep-count lets their writes through, and keeps the count against all others.")
	fs.DurationVar(&o.guardWindow, "guard-window", 6*time.Minute,
		"How long the rollout guard outlasts a rollout. Keep it above the HPA's downscale stabilization window.")
	fs.DurationVar(&o.guardStartup, "guard-startup", 3*time.Minute,
		"How long after turning ready a rollout's pod is young: CPU that only its youth explains raises no count. 0 turns that off.")
	fs.DurationVar(&o.guardTimeout, "guard-timeout", time.Second,
		"How long a write to the server's own /scale waits for an HPA's metrics; the webhook never waits. After that the rollout guard holds it, and settles it when they come. At most "+maxGuardTimeout.String()+".")
	fs.StringVar(&o.rolloutGuard, "rollout-guard", string(scalebridge.RolloutGuardEnabled),
		"Mode of the rollout guard for objects that name none: Enabled, Observe or Disabled.")
	fs.BoolVar(&o.serveOpenShiftGroup, "serve-openshift-group", true,
		"Serve DeploymentConfigs under apps.openshift.io too. Set it to false on OpenShift, which has its own.")
	fs.StringVar(&o.imageStreamRegistry, "image-stream-registry", "",
		"Registry in which an ImageChange trigger finds its image, as REGISTRY/<namespace>/<name>:<tag>. Without it, images are used as written.")
	fs.StringVar(&o.acceptNewStore, "accept-new-store", "",
		"Identity of a store that is lost for good. The server abandons it and starts on the one it has, orphaning the ReplicationControllers of configs that it lacks.")
	fs.StringVar(&o.tlsSecret, "tls-secret", "",
		"Secret in --namespace in which the server keeps its own CA and serving certificate. It renews them, and fills in the caBundle of its APIServices and webhook.")
	fs.DurationVar(&o.tlsValidity, "tls-validity", 365*24*time.Hour,
		"Life of a serving certificate under --tls-secret. The CA lives ten times as long, and each is renewed after two thirds. The certificate of --etcd-members lives as long.")
	fs.BoolVar(&o.registerOpenShiftGroup, "register-openshift-group", false,
		"Keep an APIService for apps.openshift.io like that of apps.scalebridge.dev while the group is served, unless another server has it.")
	fs.BoolVar(&o.allowInsecureMembers, members.InsecureFlag, false,
		"Accept a member cluster's kubeconfig that uses HTTP, insecure-skip-tls-verify, or a proxy's password without TLS. Others on the network can then take its credentials and forge its counts.")
	o.serverRun.AddUniversalFlags(fs)
	o.recommended.AddFlags(fs)
}

// complete fills in the defaults that depend on other flags or on the environment.
func (o *options) complete() error {
	authn, authz := o.recommended.Authentication, o.recommended.Authorization
	authn.RemoteKubeConfigFile = cmp.Or(authn.RemoteKubeConfigFile, o.kubeconfig)
	authz.RemoteKubeConfigFile = cmp.Or(authz.RemoteKubeConfigFile, o.kubeconfig)
	// A part needs the one that it is built on.
	o.deploymentConfigs = o.deploymentConfigs && o.serveAPI
	o.serveOpenShiftGroup = o.serveOpenShiftGroup && o.deploymentConfigs
	if o.namespace == "" {
		// Outside a pod there is no such file.
		ofPod, _ := os.ReadFile(podNamespaceFile)
		o.namespace = cmp.Or(strings.TrimSpace(string(ofPod)), defaultNamespace)
	}
	return o.serverRun.ComponentGlobalsRegistry.Set()
}

func (o *options) embedsEtcd() bool {
	return len(o.recommended.Etcd.StorageConfig.Transport.ServerList) == 0
}

// members returns none unless the embedded etcd is one of several.
func (o *options) members() ([]embeddedetcd.Member, error) {
	switch {
	case len(o.etcdMembers) == 0 && o.etcdName == "":
		return nil, nil
	case len(o.etcdMembers) == 0:
		return nil, errors.New("--etcd-name needs --etcd-members")
	case !o.embedsEtcd():
		return nil, errors.New("--etcd-members is for the embedded etcd, and --etcd-servers for an external one: give only one of them")
	}
	members, err := embeddedetcd.ParseMembers(o.etcdMembers)
	if err != nil {
		return nil, fmt.Errorf("--etcd-members: %w", err)
	}
	if !slices.ContainsFunc(members, func(m embeddedetcd.Member) bool { return m.Name == o.etcdName }) {
		return nil, fmt.Errorf("--etcd-name must be one of the names in --etcd-members, not %q", o.etcdName)
	}
	return members, nil
}

func (o *options) validate() error {
	library := *o.recommended
	if o.embedsEtcd() {
		// The library insists on --etcd-servers.
		library.Etcd = nil
	}
	errs := slices.Concat(o.serverRun.Validate(), library.Validate())
	if o.serveAPI && o.embedsEtcd() && o.dataDir == "" {
		errs = append(errs, errors.New("give --data-dir for the embedded etcd, or --etcd-servers for an external one"))
	}
	if _, err := o.members(); err != nil {
		errs = append(errs, err)
	}
	if !scalebridge.RolloutGuardMode(o.rolloutGuard).IsKnown() {
		errs = append(errs, fmt.Errorf("--rollout-guard must be Enabled, Observe or Disabled, not %q", o.rolloutGuard))
	}
	if o.guardWindow < 0 {
		errs = append(errs, fmt.Errorf("--guard-window must not be negative, but is %s", o.guardWindow))
	}
	if o.guardStartup < 0 {
		errs = append(errs, fmt.Errorf("--guard-startup must not be negative, but is %s; 0 turns it off", o.guardStartup))
	}
	if o.guardTimeout <= 0 || o.guardTimeout > maxGuardTimeout {
		errs = append(errs, fmt.Errorf("--guard-timeout must be above 0 and at most %s, but is %s", maxGuardTimeout, o.guardTimeout))
	}
	if len(validation.IsDNS1123Label(o.namespace)) > 0 {
		errs = append(errs, fmt.Errorf("--namespace must be the name of a namespace, not %q", o.namespace))
	}
	serving := o.recommended.SecureServing.ServerCert
	if hasFiles := serving.CertKey.CertFile != "" || serving.CertDirectory != ""; hasFiles && o.tlsSecret != "" {
		errs = append(errs, errors.New("--tls-secret takes the place of --tls-cert-file and --cert-dir: give only one of them"))
	}
	if o.tlsValidity < minTLSValidity {
		errs = append(errs, fmt.Errorf("--tls-validity must be at least %s, but is %s", minTLSValidity, o.tlsValidity))
	}
	return utilerrors.NewAggregate(errs)
}
