// Package migrate mends manifests that were written for an old OpenShift, or turns their
// DeploymentConfigs into Deployments. It needs no cluster.
package migrate

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/hparef"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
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
	// Hooks says what becomes of pre and post hooks.
	Hooks Hooks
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
	// Warnings are about manifests that are right, but that run something else than before.
	Warnings []Note
}

type migration struct {
	Options
	Result
	// converted holds the configs that became Deployments, by name, as they were before.
	converted map[string][]manifest.Node
}

// Run edits the files in memory.
func Run(files []*manifest.File, options Options) Result {
	m := &migration{Options: options, converted: map[string][]manifest.Node{}}
	repository := m.survey(files)
	var objects []manifest.Object
	for _, file := range files {
		if t := file.Template; t != nil {
			m.Notes = append(m.Notes, Note{File: t.File, Line: t.Line, Object: "left alone", Message: t.Cause + "; change it by hand, or migrate what it renders"})
		} else if !repository.claimed[file] {
			objects = append(objects, file.Objects()...)
		}
	}
	for _, object := range objects {
		if IsConfig(object.APIVersion, object.Kind) {
			m.migrateConfig(object)
		} else if object.Kind == configKind+"List" && IsConfig(object.APIVersion, configKind) {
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
		if m.ToDeployment && !object.IsCollection() {
			m.checkMentions(object)
		}
	}
	repository.mend()
	return m.Result
}

// IsConfig tells our kind from another project's of the same name.
func IsConfig(apiVersion, kind string) bool {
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
	before := config.Copy()
	m.converted[config.Name()] = append(m.converted[config.Name()], before)
	m.convert(config)
	m.retype(config, deploymentKind)
	m.checkDeployment(config)
	m.convertHooks(config, before.Get("spec", "strategy"))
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
	if m.ToDeployment && IsConfig(apiVersion, kind) {
		ref.SetText("kind", deploymentKind)
		ref.SetText("apiVersion", deploymentAPIVersion)
		m.References++
		if m.converted[name] == nil && name != "" && !hasVariable(ref.Get("name")) {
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
	if name := revisionName.FindStringSubmatch(pin.Text()); name != nil && m.converted[name[1]] != nil {
		m.note(service, pin, "selects one revision by %s=%s, a label that a Deployment's pods do not get; select %s=%s instead",
			appsv1.RevisionPodLabel, pin.Text(), appsv1.ConfigPodLabel, name[1])
	}
}

// checkMentions finds the references that no rule here knows, as in Argo CD's ignoreDifferences or Flux's patches.
func (m *migration) checkMentions(object manifest.Object) {
	object.Get("spec").Walk(func(path string, parent manifest.Node, key string) {
		if key == "kind" && IsConfig(parent.Get("apiVersion").Text(), parent.Get(key).Text()) {
			m.note(object, parent.Get(key), "spec.%s still says DeploymentConfig, so it will not apply to a Deployment; change it by hand", path)
		}
	})
}

func (m *migration) note(object manifest.Object, at manifest.Node, format string, args ...any) {
	m.Notes = append(m.Notes, noteOn(object, at, format, args...))
}

func noteOn(object manifest.Object, at manifest.Node, format string, args ...any) Note {
	return Note{
		File:    object.File(),
		Line:    cmp.Or(at.Line(), object.Line()),
		Object:  strings.TrimSpace(object.Kind + " " + object.Name()),
		Message: fmt.Sprintf(format, args...),
	}
}

// refuse notes why a cluster will not accept the object as it is.
func (m *migration) refuse(object manifest.Object, at manifest.Node, format string, args ...any) {
	m.note(object, at, "will be refused: "+format, args...)
}
