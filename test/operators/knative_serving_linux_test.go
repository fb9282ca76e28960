package operators

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/tools"
)

const (
	servingNamespace = "knative-serving"
	stableWindow     = 10 * time.Second

	// These labels of a pod say what is wrong with it, and that it has no request to serve.
	faultLabel, idleLabel = "test.scalebridge.dev/fault", "test.scalebridge.dev/idle"
	cannotPull            = "cannot-pull"
	busyPods, idlePods    = "10.1.", "10.2."
)

func init() { known["knative"] = operator{Operator: tools.Knative, start: startKnative} }

// startKnative runs Serving's webhook, controller and two autoscalers. The data plane is simulated.
func startKnative(ctx context.Context, bin, source string) error {
	for _, module := range []string{"knative.dev/networking", "knative.dev/caching"} {
		dir, err := tools.Knative.Source(ctx, module)
		if err != nil {
			return err
		}
		if _, err := install(ctx, servingNamespace, "controller", dir, "config/*.yaml"); err != nil {
			return err
		}
	}
	kubeconfig, err := install(ctx, servingNamespace, "controller", filepath.Join(source, "config", "core"),
		"200-*.yaml", "200-roles/*.yaml", "300-resources/*.yaml", "configmaps/*.yaml")
	if err != nil {
		return err
	}
	// Its roles are aggregated ones.
	if err := shared.ControllerManager.Start(ctx); err != nil {
		return err
	}
	webhookPort, err := cluster.FreePort()
	if err != nil {
		return err
	}
	if err := shared.Apply(ctx, servingNamespace, fmt.Sprintf(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: config-autoscaler}, data: {stable-window: %s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: config-deployment}, data: {queue-sidecar-image: dev.local/queue}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: config-logging}, data: {loglevel.webhook: error, loglevel.controller: warn}}
---
{apiVersion: v1, kind: Service, metadata: {name: webhook}, spec: {type: ExternalName, externalName: localhost}}
---
{apiVersion: v1, kind: Service, metadata: {name: activator-service}, spec: {ports: [{name: http, port: 80, targetPort: 8012}]}}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: activator-service}, subsets: [{addresses: [{ip: 10.3.0.1}], ports: [{name: http, port: 8012}]}]}`, stableWindow)); err != nil {
		return err
	}
	if _, err := install(ctx, servingNamespace, "controller", source, "config/core/webhooks/*.yaml"); err != nil {
		return err
	}
	for _, name := range []string{"mutatingwebhookconfiguration/webhook", "validatingwebhookconfiguration/validation.webhook", "validatingwebhookconfiguration/config.webhook"} {
		patch := fmt.Sprintf(`[{"op": "add", "path": "/webhooks/0/clientConfig/service/port", "value": %d}]`, webhookPort)
		if output, err := shared.Kubectl(ctx, "patch", name+".serving.knative.dev", "--type=json", "--patch="+patch).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	if err := simulateDataPlane(ctx); err != nil {
		return err
	}

	queueProxy := httptest.NewServer(http.HandlerFunc(answerAutoscaler))
	for _, p := range []struct {
		program, lease string
		// All but the webhook insist on port 8080.
		ownNetwork bool
	}{{"webhook", "webhook.", false}, {"autoscaler", "autoscaler-", false}, {"controller", "controller.", true}, {"autoscaler-hpa", "hpaautoscaler.", true}} {
		profilingPort, err := cluster.FreePort()
		if err != nil {
			return err
		}
		args := []string{
			"SYSTEM_NAMESPACE=" + servingNamespace, "POD_NAME=" + p.program, "POD_IP=10.3.0.2", fmt.Sprint("PROFILING_PORT=", profilingPort),
			"WEBHOOK_NAME=webhook", fmt.Sprint("WEBHOOK_PORT=", webhookPort), "HTTP_PROXY=" + queueProxy.URL, "NO_PROXY=", "no_proxy=",
			"KUBERNETES_MIN_VERSION=1.30.0", "KUBE_API_QPS=1000", "KUBE_API_BURST=1000",
		}
		if p.ownNetwork {
			network, err := newNetwork(shared.Config.Host)
			if err != nil {
				return err
			}
			args = append(args, "nsenter", "--net="+network)
		}
		// The link gives the log its name.
		link := filepath.Join(shared.Dir, "knative-"+p.program)
		if err := os.Symlink("/bin/sh", link); err != nil {
			return err
		}
		args = slices.Concat([]string{"-c", `exec env "$@"`, "sh"}, args, []string{filepath.Join(bin, p.program), "--kubeconfig=" + kubeconfig})
		if err := shared.Run(ctx, holdsLease(p.lease), link, args...); err != nil {
			return err
		}
	}
	// It has to learn of the kinds that other operators add.
	shared.ControllerManager.Kill()
	return nil
}

func holdsLease(prefix string) func(context.Context) error {
	return func(ctx context.Context) error {
		leases, err := shared.Kube.CoordinationV1().Leases(servingNamespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, lease := range leases.Items {
			if strings.HasPrefix(lease.Name, prefix) {
				return nil
			}
		}
		return fmt.Errorf("there is no Lease %s*", prefix)
	}
}

// newNetwork returns the path of a network namespace from which only a server on our loopback can be reached.
func newNetwork(server string) (path string, err error) {
	address, err := url.Parse(server)
	if err != nil {
		return "", err
	}
	listening := make(chan error)
	go func() {
		// The namespace is this thread's, so no other goroutine may ever have the thread.
		runtime.LockOSThread()
		path = fmt.Sprintf("/proc/%d/task/%d/ns/net", os.Getpid(), syscall.Gettid())
		if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
			listening <- err
			return
		}
		upErr := exec.Command("ip", "link", "set", "lo", "up").Run()
		listener, err := net.Listen("tcp", address.Host)
		listening <- errors.Join(upErr, err)
		for err == nil {
			var client net.Conn
			if client, err = listener.Accept(); err == nil {
				go relay(client, address.Host)
			}
		}
	}()
	err = <-listening
	return path, err
}

// relay leaves errors to the two ends, which see their connections close.
func relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

// answerAutoscaler is the activator to a probe, and a pod's queue-proxy to a scrape.
func answerAutoscaler(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("K-Network-Probe") != "" {
		fmt.Fprint(w, "activator")
		return
	}
	w.Header().Set("Content-Type", "application/protobuf")
	if strings.HasPrefix(r.Host, busyPods) {
		const averageConcurrentRequests = 2<<3 | 1
		_, _ = w.Write(binary.LittleEndian.AppendUint64([]byte{averageConcurrentRequests}, math.Float64bits(1))) // It scrapes again.
	}
}

// actAsNode binds a pod, since Endpoints take no other, and so must also end it. It reports whether the pod
// is at rest. What fails is tried again at the next resync.
func actAsNode(ctx context.Context, pod *unstructured.Unstructured) bool {
	pods := shared.Kube.CoreV1().Pods(pod.GetNamespace())
	switch node, _, _ := unstructured.NestedString(pod.Object, "spec", "nodeName"); {
	case pod.GetDeletionTimestamp() != nil:
		_ = pods.Delete(ctx, pod.GetName(), *metav1.NewDeleteOptions(0))
	case node == "":
		_ = pods.Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.GetName()}, Target: corev1.ObjectReference{Kind: "Node", Name: "simulated"}}, metav1.CreateOptions{})
	default:
		return true
	}
	return false
}

// simulateDataPlane gives Knative's pods a node and an address, and says that each of its Ingresses is in effect.
func simulateDataPlane(ctx context.Context) error {
	keep := func(resource schema.GroupVersionResource, selector string, statusOf func(*unstructured.Unstructured) string) error {
		informer := dynamicinformer.NewFilteredDynamicInformer(shared.Dynamic, resource, "", time.Second, nil, func(o *metav1.ListOptions) { o.LabelSelector = selector }).Informer()
		patch := func(obj any) {
			u := obj.(*unstructured.Unstructured)
			if status := statusOf(u); status != "" {
				_, err := shared.Dynamic.Resource(resource).Namespace(u.GetNamespace()).Patch(ctx, u.GetName(), types.MergePatchType,
					fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "status": %s}`, u.GetResourceVersion(), status), metav1.PatchOptions{}, "status")
				if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
					log.Printf("simulating %s, until the next resync: %v", u.GetName(), err)
				}
			}
		}
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: patch, UpdateFunc: func(_, obj any) { patch(obj) }})
		go informer.RunWithContext(ctx)
		return err
	}
	addresses := 0
	return errors.Join(
		keep(corev1.SchemeGroupVersion.WithResource("pods"), "serving.knative.dev/revision", func(pod *unstructured.Unstructured) string {
			if ip, _, _ := unstructured.NestedString(pod.Object, "status", "podIP"); !actAsNode(ctx, pod) || ip != "" {
				return ""
			}
			network, more := busyPods, ""
			if pod.GetLabels()[idleLabel] == "true" {
				network = idlePods
			}
			if pod.GetLabels()[faultLabel] == cannotPull {
				more = `, "containerStatuses": [{"name": "user-container", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]`
			}
			addresses++
			return fmt.Sprintf(`{"podIP": "%s%d.%d"%s}`, network, addresses/250, addresses%250+1, more)
		}),
		keep(schema.GroupVersionResource{Group: "networking.internal.knative.dev", Version: "v1alpha1", Resource: "ingresses"}, "", func(ingress *unstructured.Unstructured) string {
			if observed, _, _ := unstructured.NestedInt64(ingress.Object, "status", "observedGeneration"); observed == ingress.GetGeneration() {
				return ""
			}
			return fmt.Sprintf(`{"observedGeneration": %d, "publicLoadBalancer": %[2]s, "privateLoadBalancer": %[2]s, "conditions": [
{"type": "LoadBalancerReady", %[3]s}, {"type": "NetworkConfigured", %[3]s}, {"type": "Ready", %[3]s}]}`,
				ingress.GetGeneration(), `{"ingress": [{"domainInternal": "gateway.knative-serving.svc.cluster.local"}]}`,
				`"status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"`)
		}))
}
