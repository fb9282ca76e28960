package migrate

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/konfig"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
)

// builtin is the apiVersion of the settings of one of kustomize's own transformers.
const builtin = "builtin"

// repository knows which of the files are kustomize's, and not manifests.
type repository struct {
	*migration
	// files are keyed by realPath.
	files          map[string]*manifest.File
	kustomizations []kustomization
	// claimed are the kustomizations and their patches and settings. mended has those that are done.
	claimed, mended map[*manifest.File]bool
	// ownSchema is set if kustomize has been taught how to merge a config's lists.
	ownSchema bool
}

// kustomization is one, or a transformer's settings.
type kustomization struct {
	manifest.Object
	*repository
	dir string
	// open is set if some of its resources are not among the files.
	open bool
}

func isKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// realPath gives one name to a file that is reached in several ways.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func (m *migration) survey(files []*manifest.File) *repository {
	r := &repository{migration: m, files: map[string]*manifest.File{}, claimed: map[*manifest.File]bool{}, mended: map[*manifest.File]bool{}}
	for _, file := range files {
		if file.Template == nil {
			r.files[realPath(file.Name)] = file
		}
	}
	for _, file := range files {
		if file.Template == nil && isKustomization(file.Name) {
			r.add(file, filepath.Dir(file.Name), false)
		}
	}
	return r
}

func (r *repository) add(file *manifest.File, dir string, open bool) {
	r.claimed[file] = true
	for _, document := range file.Documents {
		k := kustomization{Object: manifest.Object{Node: document.Top(), Kind: "Kustomization"}, repository: r, dir: dir}
		k.open = open || k.reachesOut(map[*manifest.File]bool{})
		r.kustomizations, r.ownSchema = append(r.kustomizations, k), r.ownSchema || k.Get("openapi").Exists()
		for _, patch := range k.patches() {
			r.claimed[k.file(patch.source)] = true
		}
		for _, path := range k.settings() {
			r.claimed[k.file(path)] = true
		}
		for _, path := range k.Get("transformers").Items() {
			for _, settings := range k.leaves(path, map[*manifest.File]bool{}) {
				if objects := settings.Objects(); !r.claimed[settings] && len(objects) > 0 && objects[0].APIVersion == builtin {
					r.add(settings, dir, k.open)
				}
			}
		}
	}
}

// file returns the file that an entry names, or the kustomization of the directory that it names, or nil.
func (k kustomization) file(entry manifest.Node) *manifest.File {
	path := filepath.Join(k.dir, entry.Text())
	for _, name := range append([]string{""}, konfig.RecognizedKustomizationFileNames()...) {
		if file := k.files[realPath(filepath.Join(path, name))]; file != nil && entry.Text() != "" {
			return file
		}
	}
	return nil
}

func resourcesOf(kustomization manifest.Node) []manifest.Node {
	return slices.Concat(kustomization.Get("resources").Items(), kustomization.Get("bases").Items(), kustomization.Get("components").Items())
}

// leaves returns the files behind an entry, through any kustomizations. One that is not among the files is empty.
func (k kustomization) leaves(entry manifest.Node, seen map[*manifest.File]bool) (leaves []*manifest.File) {
	file := k.file(entry)
	switch {
	case file == nil:
		return []*manifest.File{{}}
	case !isKustomization(file.Name):
		return []*manifest.File{file}
	case seen[file]:
		return nil
	}
	seen[file], k.dir = true, filepath.Dir(file.Name)
	for _, document := range file.Documents {
		for _, resource := range resourcesOf(document.Top()) {
			leaves = append(leaves, k.leaves(resource, seen)...)
		}
	}
	return leaves
}

func (k kustomization) reachesOut(seen map[*manifest.File]bool) bool {
	return k.Get("helmCharts").Exists() || slices.ContainsFunc(resourcesOf(k.Node), func(resource manifest.Node) bool {
		return slices.ContainsFunc(k.leaves(resource, seen), func(leaf *manifest.File) bool { return leaf.Name == "" })
	})
}

// patchEntry has a source that is a path, or else the patch itself.
type patchEntry struct{ source, target manifest.Node }

func (k kustomization) patches() (all []patchEntry) {
	entries := slices.Concat(k.Get("patches").Items(), k.Get("patchesJson6902").Items(), k.Get("patchesStrategicMerge").Items())
	if strings.HasPrefix(k.Get("kind").Text(), "Patch") {
		entries = append(k.Get("paths").Items(), k.Node, k.Get("patches"))
	}
	for _, entry := range entries {
		for _, source := range []manifest.Node{entry, entry.Get("path"), entry.Get("patch"), entry.Get("jsonOp")} {
			if source.IsString() {
				all = append(all, patchEntry{source, entry.Get("target")})
			}
		}
	}
	return all
}

// settings returns the paths of further files with selectors and field paths.
func (k kustomization) settings() []manifest.Node {
	paths := k.Get("configurations").Items()
	for _, replacement := range k.Get("replacements").Items() {
		paths = append(paths, replacement.Get("path"))
	}
	return paths
}

func (r *repository) mend() {
	for _, k := range r.kustomizations {
		k.mend()
	}
}

func (k kustomization) mend() {
	for _, patch := range k.patches() {
		k.edit(patch.source, func(top manifest.Node) { k.mendPatch(top, patch.target) })
	}
	for _, entry := range k.Get("transformers").Items() {
		if k.file(entry) == nil {
			k.edit(entry, func(top manifest.Node) {
				inline := k
				inline.Node = top
				inline.mend()
			})
		}
	}
	for _, path := range k.settings() {
		k.edit(path, k.mendSettings)
	}
	k.mendSettings(k.Node)
}

// edit visits the documents of the file that a string names, or of the string itself.
func (k kustomization) edit(source manifest.Node, visit func(top manifest.Node)) {
	file, inline := k.file(source), false
	if file == nil {
		var err error
		if file, err = source.Embedded(); err != nil {
			k.note(k.Object, source, "%.60q is not among these files, so it was not mended", source.Text())
			return
		}
		inline = true
	}
	if k.mended[file] {
		return
	}
	for _, document := range file.Documents {
		visit(document.Top())
	}
	k.mended[file] = file.Changed()
	if text, err := file.Text(); inline && file.Changed() && err == nil {
		if !strings.HasSuffix(source.Text(), "\n") {
			text = strings.TrimSuffix(text, "\n")
		}
		source.Rewrite(text)
	}
}

// selectsConfigs reports whether a selector, whose fields are patterns, is meant for configs that are to change.
func (k kustomization) selectsConfigs(selector manifest.Node) bool {
	kind, name := selector.Get("kind").Text(), selector.Get("name").Text()
	group := selector.Get("group").Text()
	if apiVersion := selector.Get("apiVersion"); apiVersion.Exists() {
		group = groupOf(apiVersion.Text())
	}
	ours := matches(group, openshiftappsv1.GroupName) || matches(group, appsv1.GroupName)
	switch {
	case kind == "" && group == "":
		return k.converted[name] != nil
	case kind == "":
		return ours && !matches(group, "apps")
	}
	ofConfigs := ours || group == "" || IsConfig(group+"/v1", configKind)
	ofDeployments := group == "" || matches(group, "apps")
	alsoDeployments := matches(kind, deploymentKind) && ofDeployments
	return matches(kind, configKind) && ofConfigs && !alsoDeployments
}

func matches(pattern, text string) bool {
	matched, _ := regexp.MatchString("^(?:"+pattern+")$", text) // kustomize refuses a broken pattern.
	return matched
}

// staysAConfig reports whether a name may be that of a config which is in a base elsewhere.
func (k kustomization) staysAConfig(name string) bool {
	mayMeanConverted := name == "" && len(k.converted) > 0
	return k.ToDeployment && k.open && k.converted[name] == nil && !mayMeanConverted
}

// mendSettings mends every selector below a node, and the field paths that go with it.
func (k kustomization) mendSettings(node manifest.Node) {
	for _, item := range node.Items() {
		k.mendSettings(item)
	}
	for _, key := range node.Keys() {
		if selector := node.Get(key); k.selectsConfigs(selector) && !k.staysAConfig(selector.Get("name").Text()) && k.ToDeployment {
			for _, path := range append(node.Get("fieldPaths").Items(), node.Get("fieldref", "fieldpath"), node.Get("fieldref", "fieldPath")) {
				if key == "select" || key == "objref" {
					k.mendFieldPath(path, ".")
				}
			}
		}
		// These maps hold the user's own keys.
		if !node.Get(key).IsMap() || !slices.Contains([]string{"metadata", "pairs", "commonLabels", "commonAnnotations", "annotations", "valuesInline"}, key) {
			k.mendSettings(node.Get(key))
		}
	}
	if !k.selectsConfigs(node) {
		return
	}
	if k.staysAConfig(node.Get("name").Text()) {
		k.noteElsewhere(node)
		return
	}
	if k.ToDeployment {
		k.mendFieldPath(node.Get("fieldPath"), ".")
		k.mendFieldPath(node.Get("path"), "/")
		// kustomize has these for a Deployment already, and refuses a second entry that differs.
		if slices.Contains([]string{"spec/replicas", "spec/selector/matchLabels", "spec/template/metadata/labels", "spec/template/metadata/annotations"},
			node.Get("path").Text()) && node.Get("create").Text() != "true" {
			node.SetTrue("create")
		}
	}
	if k.retypeSelector(node) {
		k.References++
	}
}

func (k kustomization) noteElsewhere(at manifest.Node) {
	k.note(manifest.Object{Node: at, Kind: k.Kind}, at, "left alone: its DeploymentConfig may be in a base that is not among these files; migrate both in one run")
}

func (k kustomization) retypeSelector(selector manifest.Node) (changed bool) {
	set := func(field, value string) {
		if old := selector.Get(field); old.Text() != "" && old.Text() != value {
			old.Rewrite(value)
			changed = true
		}
	}
	if !k.ToDeployment {
		if apiVersion, stale := mend(selector.Get("apiVersion").Text(), configKind); stale {
			set("apiVersion", apiVersion)
		}
		if _, stale := mend(schema.GroupVersion{Group: selector.Get("group").Text(), Version: "v1"}.String(), configKind); stale {
			set("group", openshiftappsv1.GroupName)
		}
		return changed
	}
	switch kind := selector.Get("kind").Text(); {
	case kind == "" && selector.Get("group").Exists():
		selector.SetText("kind", deploymentKind)
	case matches(strings.ReplaceAll(kind, configKind, deploymentKind), deploymentKind):
		set("kind", strings.ReplaceAll(kind, configKind, deploymentKind))
	default:
		set("kind", kind+"|"+deploymentKind)
	}
	set("group", "apps")
	set("apiVersion", deploymentAPIVersion)
	return changed
}

func (k kustomization) mendFieldPath(path manifest.Node, separator string) {
	if moved, exists := movePath(path.Text(), separator); exists {
		path.Rewrite(moved)
	} else {
		k.Warnings = append(k.Warnings, noteOn(manifest.Object{Node: path, Kind: k.Kind}, path, "a Deployment has no %s; change or remove that by hand", path.Text()))
	}
}

// moves say where a Deployment has a config's fields. The first that fits counts, and "" is nowhere.
var moves = [][2]string{
	{"spec/selector/matchLabels", "spec/selector/matchLabels"},
	{"spec/selector", "spec/selector/matchLabels"},
	{"spec/strategy/type", "spec/strategy/type"},
	{"spec/strategy/rollingUpdate", "spec/strategy/rollingUpdate"},
	{"spec/strategy/rollingParams/maxSurge", "spec/strategy/rollingUpdate/maxSurge"},
	{"spec/strategy/rollingParams/maxUnavailable", "spec/strategy/rollingUpdate/maxUnavailable"},
	{"spec/strategy/rollingParams/timeoutSeconds", "spec/progressDeadlineSeconds"},
	{"spec/strategy/recreateParams/timeoutSeconds", "spec/progressDeadlineSeconds"},
	{"spec/strategy", ""}, {"spec/triggers", ""}, {"spec/test", ""},
	{"spec/minReplicas", ""}, {"spec/maxReplicas", ""}, {"spec/rolloutGuard", ""}, {"status", ""},
}

// movePath returns where a Deployment has the field at a path of a config.
func movePath(path, separator string) (moved string, exists bool) {
	relative := strings.TrimPrefix(path, separator)
	for _, move := range moves {
		from, to := strings.ReplaceAll(move[0], "/", separator), strings.ReplaceAll(move[1], "/", separator)
		rest, found := strings.CutPrefix(relative, from)
		if wholeField := rest == "" || strings.HasPrefix(rest, separator) || rest[0] == '['; found && wholeField {
			return strings.TrimSuffix(path, relative) + to + rest, to != ""
		}
	}
	return path, true
}
