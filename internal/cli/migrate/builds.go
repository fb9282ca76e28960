package migrate

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
)

// CompareBuilds builds each kustomization from the disk and from the edited files, and says how the
// second differs from a migration of the first. So whatever Run could not mend is at least known.
// kustomize prints its deprecation notices on the standard error of the process.
func CompareBuilds(paths []string, files []*manifest.File, options Options) ([]Note, error) {
	edited, given := map[string][]byte{}, map[string]bool{}
	var kustomizations []string
	for _, file := range files {
		if given[realPath(file.Name)] = true; isKustomization(file.Name) {
			kustomizations = append(kustomizations, file.Name)
		}
		if file.Changed() {
			text, err := file.Text()
			if err != nil {
				return nil, err
			}
			edited[realPath(file.Name)] = []byte(text)
		}
	}
	if len(edited) == 0 {
		return nil, nil
	}
	outside, notes := kustomizationsAround(paths, given)
	for _, path := range append(kustomizations, outside...) {
		say := func(format string, args ...any) {
			notes = append(notes, Note{File: path, Line: 1, Object: "Kustomization", Message: fmt.Sprintf(format, args...)})
		}
		disk := &sources{FileSystem: filesys.MakeFsOnDisk(), edited: edited}
		before, err := disk.build(path)
		switch unchecked := err != nil && given[realPath(path)]; {
		case disk.component, !disk.touched && !unchecked:
			continue
		case err != nil:
			say("was not checked, since it cannot be built here; compare the output of kubectl kustomize yourself: %v", err)
			continue
		}
		after, err := (&sources{FileSystem: disk.FileSystem, edited: edited, withEdits: true}).build(path)
		if err != nil {
			say("no longer builds: %v", err)
			continue
		}
		changes, err := differences(before, after, options)
		if err != nil {
			return nil, err
		}
		for _, change := range changes {
			say("builds differently: %s", change)
		}
	}
	return notes, nil
}

// kustomizationsAround finds the overlays that the Git repositories of some paths have elsewhere.
func kustomizationsAround(paths []string, given map[string]bool) (found []string, notes []Note) {
	walked := map[string]bool{}
	for _, path := range paths {
		dir := realPath(path)
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			dir = filepath.Dir(dir)
		}
		root := dir
		for !exists(root, ".git") && root != filepath.Dir(root) {
			root = filepath.Dir(root)
		}
		if !exists(root, ".git") {
			if slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return exists(dir, name) }) {
				notes = append(notes, Note{File: path, Line: 1, Object: "Kustomization", Message: "an overlay that is not among these files was neither mended nor checked"})
			}
			continue
		}
		if walked[root] {
			continue
		}
		walked[root] = true
		// What cannot be read here cannot be built here either.
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == ".git" && entry.IsDir() {
				return fs.SkipDir
			}
			if err == nil && isKustomization(path) && !given[realPath(path)] {
				found = append(found, path)
			}
			return nil
		})
	}
	return found, notes
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// sources is the disk as one build sees it.
type sources struct {
	filesys.FileSystem
	edited    map[string][]byte
	withEdits bool

	// touched is set once an edited file has been read, and component if the build's own file is one.
	touched, component bool
	root               string
	ownSchema          bool
	remote             error
}

func (s *sources) build(path string) (output []byte, err error) {
	defer func() {
		// The schema is global, and a broken one is a panic.
		if s.ownSchema {
			openapi.ResetOpenAPI()
		}
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	s.root = realPath(path)
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(s, filepath.Dir(s.root))
	if err = cmp.Or(s.remote, err); err != nil {
		return nil, fmt.Errorf("%.300s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return resources.AsYaml()
}

// ReadFile withholds a file that would have kustomize fetch something.
func (s *sources) ReadFile(path string) ([]byte, error) {
	data, err := s.FileSystem.ReadFile(path)
	if edited, found := s.edited[realPath(path)]; found {
		if s.touched = true; s.withEdits {
			data = edited
		}
	}
	if hasSettings := isKustomization(path) || strings.Contains(string(data), builtin); err != nil || !hasSettings {
		return data, err
	}
	file, err := manifest.Parse(path, data)
	if err != nil {
		return nil, err
	}
	for _, document := range file.Documents {
		top := document.Top()
		if !isKustomization(path) && top.Get("apiVersion").Text() != builtin {
			continue
		}
		s.component = s.component || realPath(path) == s.root && top.Get("kind").Text() == types.ComponentKind
		s.ownSchema = s.ownSchema || top.Get("openapi").Exists()
		if entry := remoteIn(top, filepath.Dir(path)); entry != "" {
			s.remote = fmt.Errorf("%q is not on this disk", entry)
			return nil, s.remote
		}
	}
	return data, nil
}

var (
	url = regexp.MustCompile(`(?i)https?:/`)
	// rootFields can name a Git repository, and fileFields a URL.
	rootFields = []string{"resources", "bases", "components", "generators", "transformers", "validators"}
	fileFields = []string{"path", "paths", "files", "env", "envs", "crds", "configurations", "patchesStrategicMerge", "targetFilePath"}
)

func remoteIn(settings manifest.Node, dir string) (remote string) {
	settings.Walk(func(_ string, parent manifest.Node, key string) {
		is := func(field string) bool { return strings.EqualFold(field, key) }
		for _, entry := range append(parent.Get(key).Items(), parent.Get(key)) {
			text := entry.Text()
			isInline, isURL := strings.Contains(text, "\n"), url.MatchString(text)
			isElsewhere := func() bool { return !exists(dir, text) || strings.HasPrefix(text, "github.com") }
			switch isRoot := slices.ContainsFunc(rootFields, is); {
			case text == "":
			case isRoot && isURL, isRoot && !isInline && isElsewhere(), slices.ContainsFunc(fileFields, is) && isURL && !isInline:
				remote = text
			}
		}
	})
	return remote
}

// differences compares what was built afterwards with a migration of what was built before.
func differences(before, after []byte, options Options) ([]string, error) {
	old, err := fieldsByObject(before, nil)
	if err != nil {
		return nil, err
	}
	want, err := fieldsByObject(before, &options)
	if err != nil {
		return nil, err
	}
	got, err := fieldsByObject(after, nil)
	if err != nil {
		return nil, err
	}
	// The configs of a base elsewhere have stayed, and whatever points at them should have, too.
	partial := slices.ContainsFunc(slices.Collect(maps.Keys(got)), func(id string) bool { return strings.HasPrefix(id, configKind+" ") })
	var changes []string
	for _, id := range keysOf(want, got) {
		_, name, _ := strings.Cut(id, " ")
		switch {
		case maps.Equal(want[id], got[id]), partial && maps.Equal(old[id], got[id]):
		case got[id] == nil:
			changes = append(changes, id+" is missing")
		case want[id] == nil && old[id] == nil:
			changes = append(changes, id+" is new")
		default:
			expected := want[id]
			if expected == nil {
				expected = old[configKind+" "+name]
			}
			for _, path := range keysOf(expected, got[id]) {
				if was, is := expected[path], got[id][path]; was != is && strings.HasPrefix(id, "Secret ") {
					changes = append(changes, fmt.Sprintf("%s: %s changes", id, path))
				} else if was != is {
					changes = append(changes, fmt.Sprintf("%s: %s is %.200s, and not %.200s", id, path, cmp.Or(is, "unset"), cmp.Or(was, "unset")))
				}
			}
		}
	}
	return changes, nil
}

func keysOf[V any](a, b map[string]V) []string {
	return sets.List(sets.KeySet(a).Union(sets.KeySet(b)))
}

// fieldsByObject flattens a build, after migrating it if there are options.
func fieldsByObject(build []byte, options *Options) (map[string]map[string]string, error) {
	file, err := manifest.Parse("kustomize's output", build)
	if err != nil {
		return nil, err
	}
	if options != nil {
		Run([]*manifest.File{file}, *options)
	}
	objects := map[string]map[string]string{}
	for _, object := range file.Objects() {
		fields := map[string]string{}
		flatten(object.Node, "", fields)
		// A patch cannot remove an annotation that may not be there, so it empties it.
		maps.DeleteFunc(fields, func(path, value string) bool { return strings.HasSuffix(path, triggersAnnotation) && value == "[]" })
		objects[object.Kind+" "+strings.TrimPrefix(object.Namespace()+"/"+object.Name(), "/")] = fields
	}
	return objects, nil
}

// flatten names a list's entry by its name where it can, so that one more does not move all others.
func flatten(node manifest.Node, path string, fields map[string]string) {
	for _, key := range node.Keys() {
		flatten(node.Get(key), strings.TrimPrefix(path+"."+key, "."), fields)
	}
	taken := map[string]bool{"": true}
	for i, item := range node.Items() {
		name := item.Get("name").Text()
		if taken[name] {
			name = fmt.Sprint(i)
		}
		taken[name] = true
		flatten(item, path+"["+name+"]", fields)
	}
	if node.Text() != "" {
		fields[path] = node.Text()
	}
}
