package main

import (
	"go/ast"
	"go/constant"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
	"k8s.io/apimachinery/pkg/util/sets"
)

// source is the text in a tree's programs and its chart, wherever their packages are.
type source struct {
	// constants has the constant strings of each package.
	constants []sets.Set[string]
	// codes has what is put into a field named Code, with * for each part that is known only at run time.
	codes sets.Set[string]
	// templateLabels are those that the chart names.
	templateLabels sets.Set[string]
}

func readSource(root string) (*source, error) {
	own, err := output(root, "go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.ImportPath}}{{end}}", "./cmd/...")
	if err != nil {
		return nil, err
	}
	loaded, err := load(root, packages.NeedName|packages.NeedTypes|packages.NeedSyntax|packages.NeedTypesInfo, strings.Fields(own)...)
	if err != nil {
		return nil, err
	}
	s := &source{codes: sets.New[string](), templateLabels: sets.New[string]()}
	for _, pkg := range loaded {
		constants := sets.New[string]()
		for _, typed := range pkg.TypesInfo.Types {
			if typed.Value != nil && typed.Value.Kind() == constant.String {
				constants.Insert(constant.StringVal(typed.Value))
			}
		}
		s.constants = append(s.constants, constants)
		s.addCodes(pkg)
	}
	s.codes.Delete("*")

	templates, _ := filepath.Glob(filepath.Join(root, chartDir, "templates", "*")) // The pattern is well formed.
	for _, template := range templates {
		content, err := os.ReadFile(template)
		if err != nil {
			return nil, err
		}
		s.templateLabels.Insert(labelKey.FindAllString(string(content), -1)...)
	}
	return s, nil
}

func (s *source) addCodes(pkg *packages.Package) {
	note := func(field, value ast.Expr) {
		if selector, ok := field.(*ast.SelectorExpr); ok {
			field = selector.Sel
		}
		if name, ok := field.(*ast.Ident); ok && name.Name == "Code" {
			s.codes.Insert(pattern(pkg.TypesInfo, value))
		}
	}
	for _, file := range pkg.Syntax {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.KeyValueExpr:
				note(node.Key, node.Value)
			case *ast.AssignStmt:
				for i, value := range node.Rhs {
					note(node.Lhs[i], value)
				}
			}
		}
	}
}

func pattern(info *types.Info, expr ast.Expr) string {
	if value := info.Types[expr].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value)
	}
	if sum, ok := expr.(*ast.BinaryExpr); ok {
		return pattern(info, sum.X) + pattern(info, sum.Y)
	}
	return "*"
}

func (s *source) hasCode(code string) bool {
	return slices.ContainsFunc(s.codes.UnsortedList(), func(pattern string) bool {
		matches, _ := path.Match(pattern, code) // What is no pattern is no code either.
		return matches
	})
}

func (s *source) hasLabel(key string) bool {
	return s.templateLabels.Has(key) || slices.ContainsFunc(s.constants, func(constants sets.Set[string]) bool { return constants.Has(key) })
}

// hasMetric finds a name that one package has in parts: a namespace, a subsystem and so on.
func (s *source) hasMetric(name string) bool {
	return slices.ContainsFunc(s.constants, func(constants sets.Set[string]) bool { return spells(constants, strings.Split(name, "_")) })
}

func spells(constants sets.Set[string], words []string) bool {
	for n := 1; n <= len(words); n++ {
		if part := strings.Join(words[:n], "_"); constants.HasAny(part, part+"_") && spells(constants, words[n:]) {
			return true
		}
	}
	return len(words) == 0
}
