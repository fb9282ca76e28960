package main

import (
	"go/ast"
	"go/constant"
	"go/types"

	"golang.org/x/tools/go/packages"
	"k8s.io/apimachinery/pkg/util/sets"
)

// findingCodes returns every string that the plugin's source puts into a field named Code.
func findingCodes(root string) (sets.Set[string], error) {
	loaded, err := load(root, packages.NeedName|packages.NeedTypes|packages.NeedSyntax|packages.NeedTypesInfo, "./pkg/cli/...")
	if err != nil {
		return nil, err
	}
	found := sets.New[string]()
	for _, pkg := range loaded {
		note := func(field, value ast.Expr) {
			if selector, ok := field.(*ast.SelectorExpr); ok {
				field = selector.Sel
			}
			if name, ok := field.(*ast.Ident); ok && name.Name == "Code" {
				found.Insert(pattern(pkg.TypesInfo, value))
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
	return found.Delete("*"), nil
}

// pattern returns a string's value, with * for each part that is known only at run time.
func pattern(info *types.Info, expr ast.Expr) string {
	if value := info.Types[expr].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value)
	}
	if sum, ok := expr.(*ast.BinaryExpr); ok {
		return pattern(info, sum.X) + pattern(info, sum.Y)
	}
	return "*"
}
