package main

import (
	"cmp"
	"go/types"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"k8s.io/apimachinery/pkg/util/sets"
)

var versionedPackage = regexp.MustCompile(`/pkg/apis/(\w+/v\d\w*)$`)

// apiFields returns the JSON path of every field of every kind, in each version. apidiff does not
// look at tags.
func apiFields(module *apidiff.Module) sets.Set[string] {
	found := sets.New[string]()
	var walk func(path string, t types.Type, above []types.Type)
	walk = func(path string, t types.Type, above []types.Type) {
		switch t := types.Unalias(t).(type) {
		case *types.Named:
			// The fields of Kubernetes' own types are not ours to keep.
			if pkg := t.Obj().Pkg(); pkg != nil && strings.HasPrefix(pkg.Path(), module.Path+"/") && !slices.Contains(above, types.Type(t)) {
				walk(path, t.Underlying(), append(above, t))
			}
		case interface{ Elem() types.Type }:
			walk(path, t.Elem(), above)
		case *types.Struct:
			for i := range t.NumFields() {
				field := t.Field(i)
				switch name, _, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ","); {
				case name == "" && field.Embedded():
					walk(path, field.Type(), above)
				case name != "-" && field.Exported():
					child := path + "." + cmp.Or(name, field.Name())
					found.Insert(child)
					walk(child, field.Type(), above)
				}
			}
		}
	}
	for _, pkg := range module.Packages {
		version := versionedPackage.FindStringSubmatch(pkg.Path())
		if version == nil {
			continue
		}
		for _, name := range pkg.Scope().Names() {
			if kind, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok {
				if meta, _, _ := types.LookupFieldOrMethod(kind.Type(), false, pkg, "TypeMeta"); meta != nil {
					walk(version[1]+" "+name, kind.Type(), nil)
				}
			}
		}
	}
	return found
}
