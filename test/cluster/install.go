package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/test/cluster/tools"
)

// ServerNamespace is where artifacts/install.yaml puts Scalebridge.
const ServerNamespace = "scalebridge-system"

// An Installation says how to run Scalebridge. The zero value is
// artifacts/install.yaml with the server of this checkout.
type Installation struct {
	// Manifest replaces install.yaml, with the output of helm template, say.
	Manifest string
	// Set has values for the chart, such as scaleIn.enabled=true, with which install.yaml is rendered anew. That takes Helm.
	Set []string
	// Binary is a server that is already built. SCALEBRIDGE_BINARY sets it too.
	Binary string
	// Flags come after the pod's own arguments, and so override them.
	Flags []string
	// Volumes maps the name of a volume of the pod to a directory. The others
	// are new and empty.
	Volumes map[string]string
	// Replicas defaults to the Deployment's. Several get a balancer, and with
	// the API need an external etcd, or the manifest of a StatefulSet.
	Replicas int
	// EtcdMembers is the size of an external etcd to start for the server.
	EtcdMembers int
	// NoStart applies the objects and leaves Servers unstarted.
	NoStart bool
}

// Install applies a manifest as an administrator would, and in place of its
// Deployment runs the server with that pod's arguments and ServiceAccount. All
// that it changes is the Service, which becomes an ExternalName for localhost,
// the ports, and the guard's window.
func (c *Cluster) Install(ctx context.Context, in Installation) error {
	if err := in.complete(ctx); err != nil {
		return err
	}
	objects, err := Decode(in.Manifest)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(objects, func(obj *unstructured.Unstructured) bool {
		return obj.GetKind() == "Deployment" || obj.GetKind() == "StatefulSet"
	})
	if i < 0 {
		return errors.New("the manifest has no Deployment or StatefulSet")
	}
	// All that is read of it, the two kinds have in common.
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(objects[i].Object, &deployment); err != nil {
		return err
	}
	objects = slices.Delete(objects, i, i+1)

	if in.EtcdMembers > 0 {
		if c.Etcd, err = c.StartEtcd(ctx, in.EtcdMembers, 0); err != nil {
			return err
		}
	}
	port, err := c.configureServers(in, &deployment)
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if err := pointAtLoopback(obj, port); err != nil {
			return err
		}
	}
	if err := c.EnsureNamespace(ctx, deployment.Namespace); err != nil {
		return err
	}
	if err := c.ApplyObjects(ctx, deployment.Namespace, objects...); err != nil {
		return err
	}
	account, err := c.ServiceAccount(ctx, deployment.Namespace, deployment.Spec.Template.Spec.ServiceAccountName)
	if err != nil {
		return err
	}
	for _, server := range c.Servers {
		server.Args = append([]string{"--kubeconfig=" + account.Kubeconfig}, server.Args...)
		// No member is ready without the others.
		if server.Flag("--etcd-members") != "" && !in.NoStart {
			if err := server.Launch(); err != nil {
				return err
			}
		}
	}
	if in.NoStart {
		return nil
	}
	for _, server := range c.Servers {
		if err := server.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// ServeFrom runs the server of a release in another cluster, whose pod is to
// serve this one. It applies nothing and changes no object: the server gets only
// the pod's arguments and Secrets, and listens on loopback at the pod's port.
func (c *Cluster) ServeFrom(ctx context.Context, hosting *Client) error {
	deployment, err := hosting.Kube.AppsV1().Deployments(ServerNamespace).Get(ctx, "scalebridge", metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod := &deployment.Spec.Template.Spec
	port := int(pod.Containers[0].Ports[0].ContainerPort)
	in := Installation{Flags: []string{"--secure-port=" + strconv.Itoa(port)}, Replicas: 1}
	if err := in.complete(ctx); err != nil {
		return err
	}
	for _, volume := range pod.Volumes {
		if volume.Secret == nil {
			continue
		}
		secret, err := hosting.Kube.CoreV1().Secrets(ServerNamespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for key, content := range secret.Data {
			file := c.path("volumes", volume.Name, key)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, content, 0o600)); err != nil {
				return err
			}
		}
	}
	if _, err := c.configureServers(in, deployment); err != nil {
		return err
	}
	c.Server.Port = port
	return c.Server.Start(ctx)
}

// EnsureNamespace creates a namespace unless it exists.
func (c *Client) EnsureNamespace(ctx context.Context, name string) error {
	return c.Apply(ctx, "", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, name))
}

func (in *Installation) complete(ctx context.Context) (err error) {
	if in.Binary = cmp.Or(in.Binary, os.Getenv("SCALEBRIDGE_BINARY")); in.Binary == "" {
		if in.Binary, err = tools.Build(ctx, "./cmd/apiserver"); err != nil {
			return err
		}
	}
	if in.Manifest != "" {
		return nil
	}
	root, err := tools.Root()
	if err != nil {
		return err
	}
	manifest, err := os.ReadFile(filepath.Join(root, "artifacts", "install.yaml"))
	if len(in.Set) > 0 {
		manifest, err = renderInstall(ctx, root, in.Set)
	}
	in.Manifest = string(manifest)
	return err
}

func renderInstall(ctx context.Context, root string, set []string) ([]byte, error) {
	helm, err := tools.Find(ctx, "helm")
	if err != nil {
		return nil, err
	}
	render := exec.CommandContext(ctx, filepath.Join(root, "hack", "render-install.sh"), helm, "artifacts/chart", "--set="+strings.Join(set, ","))
	render.Stderr = os.Stderr
	return render.Output()
}

// configureServers fills in Servers, and returns the port of their Service.
func (c *Cluster) configureServers(in Installation, deployment *appsv1.Deployment) (port int, err error) {
	args := c.podArguments(&deployment.Spec.Template.Spec.Containers[0], in.Volumes)
	if c.Etcd != nil {
		args = slices.DeleteFunc(args, func(arg string) bool {
			return strings.HasPrefix(arg, "--data-dir") || strings.HasPrefix(arg, "--etcd-servers")
		})
		args = append(args, c.Etcd.Flags()...)
	}
	c.Servers = nil
	for i := range cmp.Or(in.Replicas, int(*deployment.Spec.Replicas)) {
		s := &Server{cluster: c, service: types.NamespacedName{Namespace: deployment.Namespace, Name: deployment.Name}}
		if s.Port, err = FreePort(); err != nil {
			return 0, err
		}
		own := []string{
			"--bind-address=" + loopback,
			"--secure-port=" + strconv.Itoa(s.Port),
			"--guard-window=" + GuardWindow.String(),
		}
		s.Process = c.newProcess(fmt.Sprintf("scalebridge-%d", i), in.Binary, slices.Concat(args, own, in.Flags), s.serving)
		c.Servers = append(c.Servers, s)
	}
	if c.Server = c.Servers[0]; len(c.Servers) == 1 {
		return c.Server.Port, nil
	}
	if c.Server.Flag("--etcd-members") != "" {
		if err := c.configureMembers(); err != nil {
			return 0, err
		}
	}
	return c.startBalancer()
}

// podArguments returns the container's arguments, with the paths of its mounts
// moved to directories of this machine.
func (c *Cluster) podArguments(container *corev1.Container, volumes map[string]string) []string {
	var moves []string
	for _, mount := range container.VolumeMounts {
		moves = append(moves, "="+mount.MountPath, "="+cmp.Or(volumes[mount.Name], c.path("volumes", mount.Name)))
	}
	move := strings.NewReplacer(moves...)
	args := slices.Clone(container.Args)
	for i := range args {
		args[i] = move.Replace(args[i])
	}
	return args
}

func pointAtLoopback(obj *unstructured.Unstructured, port int) error {
	switch obj.GetKind() {
	case "Service":
		obj.Object["spec"] = map[string]any{"type": "ExternalName", "externalName": "localhost"}
	case "APIService":
		return unstructured.SetNestedField(obj.Object, int64(port), "spec", "service", "port")
	case "MutatingWebhookConfiguration":
		webhooks, _ := obj.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			if err := unstructured.SetNestedField(webhook.(map[string]any), int64(port), "clientConfig", "service", "port"); err != nil {
				return err
			}
		}
	}
	return nil
}
