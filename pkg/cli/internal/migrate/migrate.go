// Package migrate mends manifests that were written for an old OpenShift, or turns their
// DeploymentConfigs into Deployments. It needs no cluster.
package migrate

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/cli/internal/manifest"
	"scalebridge.dev/scalebridge/pkg/scaling/hparef"
)

const (
	configKind           = "DeploymentConfig"
	deploymentKind       = "Deployment"
	deploymentAPIVersion = "apps/v1"
)

// Options say what to make of the manifests.
type Options struct {
	// ToDeployment replaces DeploymentConfigs with Deployments.
	ToDeployment bool
	// ImageStreamRegistry resolves ImageChange triggers, as the server's flag of that name does.
	ImageStreamRegistry string
	// Namespace is the namespace of objects that name none. It may be empty.
	Namespace string
}

// Note is something that the user must know about one object.
type Note struct {
	File string
	Line int
	// Object reads like "DeploymentConfig web".
	Object  string
	Message string
}

func (n Note) String() string {
	return fmt.Sprintf("%s:%d: %s: %s", n.File, n.Line, n.Object, n.Message)
}

// Result says what a migration did.
type Result struct {
	// Configs and References count the DeploymentConfigs and the references that changed.
	Configs, References int
	Notes               []Note
}

type migration struct {
	Options
	Result
	// converted holds the names of the configs that became Deployments.
	converted map[string]bool
}

// Run edits the files in memory.
func Run(files []*manifest.File, options Options) Result {
	m := &migration{Options: options, converted: map[string]bool{}}
	var objects []manifest.Object
	for _, file := range files {
		objects = append(objects, file.Objects()...)
	}
	for _, object := range objects {
		if isConfig(object.APIVersion, object.Kind) {
			m.migrateConfig(object)
		} else if object.Kind == configKind+"List" && isConfig(object.APIVersion, configKind) {
			m.retype(object, deploymentKind+"List")
		}
	}
	for _, object := range objects {
		for _, ref := range referencesOf(object) {
			m.migrateReference(object, ref)
		}
		if m.ToDeployment && object.Kind == "Service" {
			m.checkService(object)
		}
	}
	return m.Result
}

// isConfig tells our kind from another project's of the same name.
func isConfig(apiVersion, kind string) bool {
	_, stale := mend(apiVersion, kind)
	group := groupOf(apiVersion)
	return kind == configKind && (stale || group == openshiftappsv1.GroupName || group == appsv1.GroupName)
}

func mend(apiVersion, kind string) (string, bool) {
	return hparef.Mend(apiVersion, kind, openshiftappsv1.SchemeGroupVersion.String())
}

func groupOf(apiVersion string) string {
	return schema.FromAPIVersionAndKind(apiVersion, "").Group
}

func (m *migration) migrateConfig(config manifest.Object) {
	if !m.ToDeployment {
		if m.retype(config, "") {
			m.Configs++
		}
		m.checkConfig(config)
		return
	}
	m.Configs++
	m.converted[config.Name()] = true
	m.convert(config)
	m.retype(config, deploymentKind)
	m.checkDeployment(config)
}

// retype gives a config, or a list of them, its new apiVersion and, for ToDeployment, the new kind.
func (m *migration) retype(object manifest.Object, kind string) bool {
	if m.ToDeployment {
		object.SetText("kind", kind)
		object.SetText("apiVersion", deploymentAPIVersion)
		return true
	}
	apiVersion, stale := mend(object.APIVersion, configKind)
	if stale {
		object.SetText("apiVersion", apiVersion)
	}
	return stale
}

// referencesOf returns the places in which an object names a workload that it scales.
func referencesOf(object manifest.Object) []manifest.Node {
	spec := object.Get("spec")
	switch group := groupOf(object.APIVersion); {
	case object.Kind == "HorizontalPodAutoscaler", object.Kind == "ScaledObject" && group == "keda.sh":
		return []manifest.Node{spec.Get("scaleTargetRef")}
	case object.Kind == "VerticalPodAutoscaler", object.Kind == "ScaleTarget" && group == scalebridgev1.GroupName:
		return []manifest.Node{spec.Get("targetRef")}
	case object.Kind == "ScaleGroup" && group == scalebridgev1.GroupName:
		refs := []manifest.Node{spec.Get("mirrorTo")}
		for _, member := range spec.Get("members").Items() {
			refs = append(refs, member.Get("targetRef"))
		}
		return refs
	}
	return nil
}

func (m *migration) migrateReference(object manifest.Object, ref manifest.Node) {
	apiVersion, kind, name := ref.Get("apiVersion").Text(), ref.Get("kind").Text(), ref.Get("name").Text()
	if m.ToDeployment && isConfig(apiVersion, kind) {
		ref.SetText("kind", deploymentKind)
		ref.SetText("apiVersion", deploymentAPIVersion)
		m.References++
		if !m.converted[name] {
			m.note(object, ref, "now points at Deployment %s, but DeploymentConfig %[1]s is not among these files; migrate it too", name)
		}
		return
	}
	// KEDA has a default of its own for a Deployment's apiVersion.
	if object.Kind == "ScaledObject" && apiVersion == "" && kind == deploymentKind {
		return
	}
	if mended, stale := mend(apiVersion, kind); stale {
		ref.SetText("apiVersion", mended)
		m.References++
	}
}

// checkService finds a Service that is pinned to one revision of a config.
func (m *migration) checkService(service manifest.Object) {
	pin := service.Get("spec", "selector", appsv1.RevisionPodLabel)
	if name := revisionName.FindStringSubmatch(pin.Text()); name != nil && m.converted[name[1]] {
		m.note(service, pin, "selects one revision by %s=%s, a label that a Deployment's pods do not get; select %s=%s instead",
			appsv1.RevisionPodLabel, pin.Text(), appsv1.ConfigPodLabel, name[1])
	}
}

func (m *migration) note(object manifest.Object, at manifest.Node, format string, args ...any) {
	m.Notes = append(m.Notes, Note{
		File:    object.File(),
		Line:    cmp.Or(at.Line(), object.Line()),
		Object:  object.Kind + " " + object.Name(),
		Message: fmt.Sprintf(format, args...),
	})
}

// refuse notes why a cluster will not accept the object as it is.
func (m *migration) refuse(object manifest.Object, at manifest.Node, format string, args ...any) {
	m.note(object, at, "will be refused: "+format, args...)
}
