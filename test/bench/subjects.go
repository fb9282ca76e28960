package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/test/cluster"
)

// A subject is a kind whose /scale is measured.
type subject struct {
	title, id string
	// scale has the subresource, and workload holds the count and the status.
	scale, workload schema.GroupVersionResource
	kind            string
}

var (
	widgets                = schema.GroupVersionResource{Group: "bench.example.com", Version: "v1", Resource: "widgets"}
	gadgets                = widgets.GroupVersion().WithResource("gadgets")
	deployments            = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	configs                = schema.GroupVersionResource{Group: "apps.scalebridge.dev", Version: "v1", Resource: "deploymentconfigs"}
	targets                = schema.GroupVersionResource{Group: "scalebridge.dev", Version: "v1", Resource: "scaletargets"}
	constants              = schema.GroupVersionResource{Group: "constant.example.com", Version: "v1", Resource: "constants"}
	forwarded              = schema.GroupVersionResource{Group: "forwarding.example.com", Version: "v1", Resource: "forwarded"}
	groups                 = targets.GroupVersion().WithResource("scalegroups")
	replicationControllers = pods.GroupVersion().WithResource("replicationcontrollers")
	pods                   = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	autoscalers            = schema.GroupVersionResource{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"}

	customResource   = subject{"CRD", "crd", widgets, widgets, "Widget"}
	deployment       = subject{"Deployment", "deployment", deployments, deployments, "Deployment"}
	constantServer   = subject{title: "constant server", id: "constant", scale: constants}
	forwardingServer = subject{"forwarding server", "forwarded", forwarded, widgets, "Widget"}
	deploymentConfig = subject{"DeploymentConfig", "config", configs, configs, "DeploymentConfig"}
	scaleTarget      = subject{"ScaleTarget", "target", targets, gadgets, "ScaleTarget"}
)

func (s subject) name(i int) string { return fmt.Sprintf("%s-%d", s.id, i) }

func (e *testbed) objectPath(resource schema.GroupVersionResource, name string) string {
	prefix := "/apis/"
	if resource.Group == "" {
		prefix = "/api/"
	}
	return path.Join(prefix, resource.GroupVersion().String(), "namespaces", e.namespace, resource.Resource, name)
}

// podSpec is about 3 KB of JSON.
var podSpec = func() string {
	var env []string
	for i := range 36 {
		env = append(env, fmt.Sprintf(`{"name":"SETTING_%02d","value":%q}`, i, strings.Repeat("x", 48)))
	}
	return `{"containers":[{"name":"app","image":"app:1","resources":{"requests":{"cpu":"100m","memory":"64Mi"}},"env":[` + strings.Join(env, ",") + `]}]}`
}()

// A population says what objects to create.
type population struct {
	objects, replicas int
	// running gives a config its ReplicationController, and the others their pods.
	running bool
	// autoscaled gives each an HPA that wants as many replicas as the External metric says.
	autoscaled bool
}

const demandMetric = "demand"

// populate creates the objects and waits until each one's Scale answers.
func (e *testbed) populate(ctx context.Context, s subject, p population) error {
	if s == constantServer {
		return nil
	}
	progress("creating %d of %s", p.objects, s.title)
	err := inParallel(ctx, p.objects, func(ctx context.Context, i int) error {
		for _, obj := range s.objects(s.name(i), p) {
			if err := e.create(ctx, obj); err != nil {
				return err
			}
		}
		if s != customResource && s != deployment {
			return nil
		}
		// No controller runs to write a peer's status.
		status := map[string]any{"replicas": p.replicas}
		if s == customResource {
			status["selector"] = "app=" + s.name(i)
		}
		return e.patchStatus(ctx, s, i, status)
	})
	if err != nil {
		return err
	}
	return inParallel(ctx, p.objects, func(ctx context.Context, i int) error {
		return cluster.Poll(ctx, func(ctx context.Context) error { return e.get(ctx, s, i) })
	})
}

// An object is something to create, with its label "app" and its spec in JSON.
type object struct {
	resource        schema.GroupVersionResource
	kind, name, app string
	spec            string
}

func (s subject) objects(name string, p population) (objects []object) {
	labels := fmt.Sprintf(`{"app":%q}`, name)
	common := fmt.Sprintf(`"replicas":%d,"template":{"metadata":{"labels":%s},"spec":%s}`, p.replicas, labels, podSpec)
	add := func(resource schema.GroupVersionResource, kind, spec string) {
		objects = append(objects, object{resource, kind, name, name, "{" + spec + "}"})
	}
	switch {
	case s == scaleTarget:
		add(gadgets, "Gadget", common)
		add(targets, s.kind, fmt.Sprintf(`"targetRef":{"apiVersion":%q,"kind":"Gadget","name":%q},`+
			`"mapping":{"replicasPath":".spec.replicas","selector":"{'app': self.metadata.name}"}`, gadgets.GroupVersion(), name))
	case s == deploymentConfig && p.running:
		add(configs, s.kind, common)
	case s == deploymentConfig:
		add(configs, s.kind, common+`,"triggers":[]`)
	default:
		add(s.workload, s.kind, common+`,"selector":{"matchLabels":`+labels+`}`)
	}
	if p.running && s != deploymentConfig {
		for i := range p.replicas {
			objects = append(objects, object{pods, "Pod", fmt.Sprintf("%s-%d", name, i), name, podSpec})
		}
	}
	if p.autoscaled {
		add(autoscalers, "HorizontalPodAutoscaler", fmt.Sprintf(`"scaleTargetRef":{"apiVersion":%q,"kind":%q,"name":%q},"maxReplicas":10000,`+
			`"metrics":[{"type":"External","external":{"metric":{"name":%q},"target":{"type":"AverageValue","averageValue":"1"}}}]`,
			s.scale.GroupVersion(), s.kind, name, demandMetric))
	}
	return objects
}

func (e *testbed) create(ctx context.Context, obj object) error {
	body := fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"labels":{"app":%q}},"spec":%s}`,
		obj.resource.GroupVersion(), obj.kind, obj.name, obj.app, obj.spec)
	if err := e.Kube.Discovery().RESTClient().Post().AbsPath(e.objectPath(obj.resource, "")).Body(body).Do(ctx).Error(); err != nil {
		return fmt.Errorf("creating %s %s: %w", obj.kind, obj.name, err)
	}
	return nil
}

func (e *testbed) patchStatus(ctx context.Context, s subject, i int, status map[string]any) error {
	patch, err := json.Marshal(map[string]any{"status": status})
	if err != nil {
		return err
	}
	return e.Kube.Discovery().RESTClient().Patch(types.MergePatchType).AbsPath(e.objectPath(s.workload, s.name(i)), "status").Body(patch).Do(ctx).Error()
}
