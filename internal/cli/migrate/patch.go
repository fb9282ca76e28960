package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-openapi/jsonpointer"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// patchDirective steers a strategic merge.
const patchDirective = "$patch"

// mendPatch mends one document of a strategic merge patch or a JSON patch. The target may not exist.
func (k kustomization) mendPatch(top, target manifest.Node) {
	patch := manifest.Object{Node: top, APIVersion: top.Get("apiVersion").Text(), Kind: cmp.Or(top.Get("kind").Text(), "Patch")}
	name := target.Get("name").Text()
	if !target.Exists() {
		name = patch.Name()
	}
	named := IsConfig(patch.APIVersion, patch.Kind)
	switch {
	case !named && !k.selectsConfigs(target):
		k.mendReferences(patch)
	case k.staysAConfig(name):
		if !target.Exists() {
			k.noteElsewhere(top)
		}
	case !k.ToDeployment:
		if named && k.retype(patch, "") {
			k.References++
		}
	case top.IsMap():
		k.convertMergePatch(patch, k.original(name))
		if named {
			k.retype(patch, deploymentKind)
			k.References++
		}
	default:
		k.convertOperations(patch, k.original(name))
	}
}

// original returns the config that a patch is for, as it was, if only one can be meant.
func (k kustomization) original(name string) manifest.Node {
	var found []manifest.Node
	for own, configs := range k.converted {
		if name == "" || matches(name, own) {
			found = append(found, configs...)
		}
	}
	if len(found) != 1 {
		return manifest.Node{}
	}
	return found[0]
}

// mendReferences mends a patch that points an autoscaler at a config.
func (k kustomization) mendReferences(patch manifest.Object) {
	refs := referencesOf(patch)
	for _, op := range patch.Items() {
		switch path, value := op.Get("path").Text(), op.Get("value"); {
		case strings.HasSuffix(path, "argetRef"):
			refs = append(refs, value)
		case !k.ToDeployment || k.staysAConfig(""):
		case strings.HasSuffix(path, "argetRef/kind") && value.Text() == configKind:
			value.Rewrite(deploymentKind)
		case strings.HasSuffix(path, "argetRef/apiVersion") && strings.HasPrefix(value.Text(), "apps.") && IsConfig(value.Text(), configKind):
			value.Rewrite(deploymentAPIVersion)
		}
	}
	for _, ref := range refs {
		if !k.staysAConfig(ref.Get("name").Text()) {
			k.migrateReference(patch, ref)
		}
	}
}

func (k kustomization) convertMergePatch(patch manifest.Object, original manifest.Node) {
	spec := patch.Get("spec")
	// It is one for a Deployment already, as when a file is shared, or a target names no kind.
	if patch.Kind == deploymentKind && !spec.Get("triggers").Exists() && !spec.Get("strategy", "rollingParams").Exists() {
		return
	}
	if selector := spec.Get("selector"); selector.IsMap() && !selector.Get("matchLabels").Exists() {
		spec.Reset("selector").Set("matchLabels", selector)
	}
	spec.Set("progressDeadlineSeconds", k.convertStrategy(patch, spec, "strategy", true))
	if slices.Contains(spec.Keys(), "triggers") {
		patch.Map("metadata").Map("annotations").SetText(triggersAnnotation, annotationFor(spec.Get("triggers"), original))
		spec.Delete("triggers")
	}
	k.convertRest(patch)
	if k.ownSchema {
		return
	}
	// kustomize has no schema for a config, so it replaces the lists that it would merge in a Deployment.
	for _, field := range []string{"containers", "initContainers", "volumes", "imagePullSecrets", "hostAliases", "topologySpreadConstraints"} {
		list := spec.Get("template", "spec", field)
		if list.Exists() && !slices.ContainsFunc(list.Items(), func(item manifest.Node) bool { return item.Get(patchDirective).Exists() }) {
			list.Append().SetText(patchDirective, "replace")
			k.note(patch, list, "%s has gained %q, so that it still replaces the base's whole list; without that, it is merged", field, patchDirective+": replace")
		}
	}
}

func (k kustomization) convertOperations(patch manifest.Object, original manifest.Node) {
	add := func(op manifest.Node, path string) {
		op.SetText("op", "add") // Unlike replace, it does not need the field to be there.
		op.SetText("path", path)
	}
	for _, op := range patch.Items() {
		path, value, verb := op.Get("path").Text(), op.Get("value"), op.Get("op").Text()
		moved, exists := movePath(path, "/")
		from, fromExists := movePath(op.Get("from").Text(), "/")
		params := strings.TrimPrefix(path, "/spec/strategy/")
		isParams := path == "/spec/strategy/rollingParams" || path == "/spec/strategy/recreateParams"
		var timeout manifest.Node
		switch {
		case !fromExists, verb == "test" && !exists:
			exists = false
		case exists:
			op.Get("path").Rewrite(moved)
			op.Get("from").Rewrite(from)
			convertValue(moved, value, original)
		case path == "/spec/strategy" && verb == "remove":
			exists = true
		case path == "/spec/strategy":
			timeout, exists = k.convertStrategy(patch, op, "value", false), true
		case isParams && verb == "remove":
			add(op, "/spec/strategy/rollingUpdate")
			op.SetNull("value")
			exists = params == "rollingParams"
		case isParams:
			if op.Reset("value").Set(params, value); params == "recreateParams" {
				op.Get("value").SetText("type", "Recreate")
			}
			timeout = k.convertStrategy(patch, op, "value", false)
			pace := op.Get("value", "rollingUpdate")
			add(op, "/spec/strategy/rollingUpdate")
			op.SetNull("value")
			op.Set("value", pace)
			exists = true
		case strings.HasPrefix(path, "/spec/triggers"):
			if patched, err := applyOperation(original, op); err == nil {
				original, exists = patched, true
				add(op, "/metadata/annotations/"+jsonpointer.Escape(triggersAnnotation))
				op.SetText("value", annotationFor(patched.Get("spec", "triggers"), patched))
			}
		}
		if timeout.Exists() {
			deadline := patch.Append()
			add(deadline, "/spec/progressDeadlineSeconds")
			deadline.Set("value", timeout)
		}
		if !exists {
			k.Warnings = append(k.Warnings, noteOn(patch, op, "the operation on %s is dropped, since a Deployment has no such field", cmp.Or(op.Get("from").Text(), path)))
			patch.Remove(op)
		}
	}
	// kustomize refuses a patch with no operation.
	if patch.Exists() && patch.IsEmpty() {
		op := patch.Append()
		op.SetText("op", "test")
		op.SetText("path", "/kind")
		op.SetText("value", deploymentKind)
	}
}

// convertValue converts what an operation writes to a path that a Deployment has.
func convertValue(path string, value, original manifest.Node) {
	switch name := original.Get("metadata", "name").Text(); {
	case path == "/spec/strategy/type" && value.Text() != string(appsv1.DeploymentStrategyTypeRecreate):
		value.Rewrite("RollingUpdate")
	case name != "" && (path == "/spec/selector/matchLabels" || path == "/spec/template/metadata/labels"):
		value.SetText(appsv1.ConfigPodLabel, name)
	}
}

// applyOperation returns a config with one operation of a JSON patch applied.
func applyOperation(config, op manifest.Node) (manifest.Node, error) {
	if !config.Exists() {
		return config, errors.New("the patch may be for several configs")
	}
	before, err := config.JSON()
	if err != nil {
		return config, err
	}
	encoded, err := op.JSON()
	if err != nil {
		return config, err
	}
	patch, err := jsonpatch.DecodePatch(fmt.Appendf(nil, "[%s]", encoded))
	if err != nil {
		return config, err
	}
	after, err := patch.Apply(before)
	if err != nil {
		return config, err
	}
	file, err := manifest.Parse("", after)
	if err != nil {
		return config, err
	}
	return file.Documents[0].Top(), nil
}
