package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/internal/cli/gather"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned"
)

const (
	fieldManager = "kubectl-scalebridge"
	// requestTimeout applies unless --request-timeout is given. The plugin is run when servers hang.
	requestTimeout    = 30 * time.Second
	completionTimeout = 3 * time.Second
)

// clients talk to one cluster. None of them needs discovery, which an unavailable APIService can stall.
type clients struct {
	config    *rest.Config
	kube      kubernetes.Interface
	dynamic   dynamic.Interface
	bridge    versioned.Interface
	namespace string
}

func (e *environment) connect() (*clients, error) {
	config, err := e.flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	config.QPS = -1 // Each command bounds its own concurrency.
	config.WarningHandler = rest.NewWarningWriter(e.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	c := &clients{config: config}
	if c.namespace, _, err = e.flags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, err
	}
	if c.kube, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.bridge, err = versioned.NewForConfig(config); err != nil {
		return nil, err
	}
	return c, nil
}

func (e *environment) warn(format string, args ...any) {
	fmt.Fprintln(e.ErrOut, "Warning:", fmt.Sprintf(format, args...))
}

// objectArg takes "TYPE/NAME" or "TYPE NAME", as kubectl does. A bare name is of the implied type.
func objectArg(args []string, implied string) (resource, name string, ok bool) {
	resource, name, typed := strings.Cut(strings.Join(args, "/"), "/")
	if !typed {
		resource, name = implied, resource
	}
	return resource, name, resource != "" && name != "" && !strings.Contains(name, "/")
}

// isType reports whether a type on a command line, with or without its group, is spelled in one of some ways.
func isType(resource string, spellings ...string) bool {
	return slices.Contains(spellings, schema.ParseGroupResource(strings.ToLower(resource)).Resource)
}

func namesHPAs(resource string) bool {
	return isType(resource, "hpa", "hpas", "horizontalpodautoscaler", "horizontalpodautoscalers")
}

// hpaName returns "" without arguments.
func hpaName(args []string) (string, error) {
	resource, name, ok := objectArg(args, "hpa")
	if isHPA := ok && namesHPAs(resource); !isHPA && len(args) > 0 {
		return "", fmt.Errorf("%q is not one HorizontalPodAutoscaler; write hpa/NAME", strings.Join(args, " "))
	}
	return name, nil
}

// completeFrom completes with the names that a cluster has, bare or after a prefix, and with nothing if it is slow to say.
func (e *environment) completeFrom(resource func(*clients) dynamic.ResourceInterface, prefix string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var objects []metav1.PartialObjectMetadata
		c, err := e.connect()
		if err == nil {
			objects, err = gather.List[metav1.PartialObjectMetadata](ctx, resource(c))
		}
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		for _, object := range objects {
			if strings.HasPrefix(prefix, typed) || strings.HasPrefix(typed, prefix) {
				object.Name = prefix + object.Name
			}
			if strings.HasPrefix(object.Name, typed) {
				names = append(names, object.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func (c *clients) hpaResource() dynamic.ResourceInterface {
	return c.dynamic.Resource(autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")).Namespace(c.namespace)
}

func (c *clients) namespaceResource() dynamic.ResourceInterface {
	return c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
}
