package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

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

func namesHPAs(resource string) bool {
	resource, _, _ = strings.Cut(strings.ToLower(resource), ".")
	return slices.Contains([]string{"hpa", "hpas", "horizontalpodautoscaler", "horizontalpodautoscalers"}, resource)
}

// hpaName takes "hpa/NAME", "hpa NAME" or "NAME", as kubectl does. Without arguments it returns "".
func hpaName(args []string) (string, error) {
	if len(args) == 0 {
		return "", nil
	}
	resource, name, qualified := strings.Cut(strings.Join(args, "/"), "/")
	if !qualified {
		resource, name = "hpa", resource
	}
	if !namesHPAs(resource) || name == "" || strings.Contains(name, "/") {
		return "", fmt.Errorf("%q is not one HorizontalPodAutoscaler; write hpa/NAME", strings.Join(args, " "))
	}
	return name, nil
}

// completeFrom completes with what a cluster has, and with nothing if it is slow to say.
func (e *environment) completeFrom(list func(ctx context.Context, c *clients, typed string) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var names []string
		c, err := e.connect()
		if err == nil {
			names, err = list(ctx, c, typed)
		}
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
	}
}

func listHPANames(ctx context.Context, c *clients, typed string) ([]string, error) {
	list, err := c.kube.AutoscalingV2().HorizontalPodAutoscalers(c.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	prefix := ""
	if strings.HasPrefix("hpa/", typed) || strings.HasPrefix(typed, "hpa/") {
		prefix = "hpa/"
	}
	var names []string
	for _, hpa := range list.Items {
		names = append(names, prefix+hpa.Name)
	}
	return names, nil
}

func listNamespaceNames(ctx context.Context, c *clients, _ string) ([]string, error) {
	list, err := c.kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names, nil
}
