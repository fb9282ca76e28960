package main

import (
	"errors"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func load(root string, mode packages.LoadMode, patterns ...string) ([]*packages.Package, error) {
	loaded, err := packages.Load(&packages.Config{Dir: root, Mode: mode}, patterns...)
	for _, pkg := range loaded {
		for _, problem := range pkg.Errors {
			err = errors.Join(err, problem)
		}
	}
	return loaded, err
}

// goAPI returns the packages that another module can import. It reads the compiler's export data,
// which the build cache has.
func goAPI(root string) (*apidiff.Module, error) {
	loaded, err := load(root, packages.NeedName|packages.NeedTypes|packages.NeedModule, "./pkg/...")
	if err != nil {
		return nil, err
	}
	module := &apidiff.Module{}
	for _, pkg := range loaded {
		if !slices.Contains(strings.Split(pkg.PkgPath, "/"), "internal") {
			module.Path, module.Packages = pkg.Module.Path, append(module.Packages, pkg.Types)
		}
	}
	return module, nil
}

func goBreaks(released, current *apidiff.Module) (broken []string) {
	undoMoves(released, current)
	for _, change := range apidiff.ModuleChanges(released, current).Changes {
		// An API type may gain a list. Its apply configuration holds only pointers, so == told nothing of its content.
		gainedList := strings.HasSuffix(change.Message, "ApplyConfiguration: old is comparable, new is not")
		if !change.Compatible && !gainedList {
			broken = append(broken, "Go API "+change.Message)
		}
	}
	return broken
}

// undoMoves gives a type that has moved, and left an alias behind, its released package and name.
// apidiff would take it for another type; this way it compares the fields and methods.
func undoMoves(released, current *apidiff.Module) {
	defined := map[string]bool{}
	for _, pkg := range released.Packages {
		for _, name := range pkg.Scope().Names() {
			if t, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok && !t.IsAlias() {
				defined[pkg.Path()+"."+name] = true
			}
		}
	}
	for _, pkg := range current.Packages {
		for _, name := range pkg.Scope().Names() {
			alias, ok := pkg.Scope().Lookup(name).(*types.TypeName)
			if !ok || !alias.IsAlias() || !defined[pkg.Path()+"."+name] {
				continue
			}
			if named, ok := types.Unalias(alias.Type()).(*types.Named); ok {
				if moved := named.Obj(); moved.Pkg() != nil && !defined[moved.Pkg().Path()+"."+moved.Name()] {
					*moved = *types.NewTypeName(moved.Pos(), pkg, name, moved.Type())
				}
			}
		}
	}
}
