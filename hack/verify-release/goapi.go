package main

import (
	"errors"
	"regexp"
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

var (
	// publicPackage matches the versioned types and their generated clients.
	publicPackage = regexp.MustCompile(`/pkg/(apis/\w+/v\d\w*|generated/(applyconfiguration|clientset|informers|listers)(/.*)?)$`)
	// forTheServer matches what is exported only because the code generators need it so.
	forTheServer = regexp.MustCompile(`^(Convert_|SetDefaults_|SetObjectDefaults_|RegisterConversions$|RegisterDefaults$)`)
)

// goAPI returns the packages that other programs are to import. It reads the compiler's export data,
// which the build cache has.
func goAPI(root string) (*apidiff.Module, error) {
	loaded, err := load(root, packages.NeedName|packages.NeedTypes|packages.NeedModule, "./pkg/apis/...", "./pkg/generated/...")
	if err != nil {
		return nil, err
	}
	module := &apidiff.Module{}
	for _, pkg := range loaded {
		if publicPackage.MatchString(pkg.PkgPath) && !strings.Contains(pkg.PkgPath+"/", "/internal/") {
			module.Path, module.Packages = pkg.Module.Path, append(module.Packages, pkg.Types)
		}
	}
	return module, nil
}

func goBreaks(released, current *apidiff.Module) (broken []breakage) {
	for _, change := range apidiff.ModuleChanges(released, current).Changes {
		// An API type may gain a list. Its apply configuration holds only pointers, so == told nothing of its content.
		gainedList := strings.HasSuffix(change.Message, "ApplyConfiguration: old is comparable, new is not")
		subject, _, _ := strings.Cut(change.Message, ": ")
		subject, _, _ = strings.Cut(subject, ", method set of")
		name := subject[strings.LastIndexAny(subject, "./")+1:]
		if !change.Compatible && !gainedList && !forTheServer.MatchString(name) {
			// A field has a builder in its apply configuration, which goes with it.
			broken = append(broken, breakage{what: "Go API " + change.Message, goName: strings.TrimPrefix(name, "With")})
		}
	}
	return broken
}
