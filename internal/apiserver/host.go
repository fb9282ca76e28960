package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"scalebridge.dev/scalebridge/internal/apiserver/hostinformers"
)

// reachTimeout is how long a host may stay silent at start-up before the server gives up.
const reachTimeout = 10 * time.Second

// host is the cluster that the server extends.
type host struct {
	// config has no rate limit, since requests wait on it; the host has priority and fairness.
	config   *rest.Config
	client   kubernetes.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
	// informers drop managedFields. Readiness waits for each, unless the host refuses it.
	informers *hostinformers.Factory
	// servesMutatingPolicies is false before Kubernetes 1.36.
	servesMutatingPolicies bool
}

func connectToHost(ctx context.Context, kubeconfig string) (*host, error) {
	config, err := loadHostConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	config.UserAgent = "scalebridge"

	typed := rest.CopyConfig(config)
	typed.ContentType = runtime.ContentTypeProtobuf
	typed.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	client, err := kubernetes.NewForConfig(typed)
	if err != nil {
		return nil, fmt.Errorf("building a client for the host cluster: %w", err)
	}

	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	var admission metav1.APIResourceList
	if err := client.Discovery().RESTClient().Get().AbsPath("apis", admissionregistrationv1.SchemeGroupVersion.String()).Do(ctx).Into(&admission); err != nil {
		return nil, fmt.Errorf("cannot reach the host cluster at %s (check --kubeconfig): %w", config.Host, err)
	}
	return &host{
		config: config,
		client: client,
		// The typed client has shown that the configuration is good.
		dynamic:   dynamic.NewForConfigOrDie(config),
		metadata:  metadata.NewForConfigOrDie(config),
		informers: hostinformers.New(informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(dropManagedFields))),
		servesMutatingPolicies: slices.ContainsFunc(admission.APIResources, func(r metav1.APIResource) bool {
			return r.Name == "mutatingadmissionpolicies"
		}),
	}, nil
}

func loadHostConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if errors.Is(err, rest.ErrNotInCluster) {
			return nil, errors.New("give --kubeconfig: the server is not running in a pod")
		}
		return config, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("reading --kubeconfig: %w", err)
	}
	return config, nil
}

func dropManagedFields(obj any) (any, error) {
	if object, ok := obj.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	return obj, nil
}
