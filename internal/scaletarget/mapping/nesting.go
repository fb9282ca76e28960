package mapping

import (
	"errors"
	"maps"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

const (
	// maxTypeSize is the most parts that a type may have: list(list(int)) has three.
	maxTypeSize = 32
	// maxTypeWork bounds the sum of the squares of the sizes of an expression's types.
	maxTypeWork = 30_000
)

// checkEffort refuses a parsed expression that would take long to check. The checker's time grows
// with the cube of a type's size, which each loop can double, and it compiles regular expressions.
func checkEffort(tree *ast.AST) error {
	var e effort
	e.typeSize(tree.Expr(), nil)
	switch {
	case e.types > maxTypeWork:
		return errors.New("lists, maps and optionals are nested too deeply; nest fewer")
	case e.patterns > expensiveCost:
		return errors.New("the regular expressions are too large; use fewer counted repetitions and Unicode classes")
	}
	return nil
}

type effort struct{ types, patterns int64 }

// typeSize returns a bound on the size of e's type, given those of the loop variables.
func (f *effort) typeSize(e ast.Expr, variables map[string]int64) int64 {
	size := int64(1)
	switch e.Kind() {
	case ast.IdentKind:
		size = max(size, variables[e.AsIdent()])
	case ast.SelectKind:
		size = f.typeSize(e.AsSelect().Operand(), variables)
	case ast.ListKind:
		size += f.largest(variables, e.AsList().Elements()...)
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			size = max(size, f.mapSize(entry.AsMapEntry().Key(), entry.AsMapEntry().Value(), variables))
		}
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			f.typeSize(field.AsStructField().Value(), variables)
		}
	case ast.CallKind:
		size = f.callSize(e.AsCall(), variables)
	case ast.ComprehensionKind:
		loop, inner := e.AsComprehension(), map[string]int64{}
		maps.Copy(inner, variables)
		entry := f.typeSize(loop.IterRange(), variables) - 1
		inner[loop.IterVar()], inner[loop.IterVar2()], inner[loop.AccuVar()] = entry, entry, f.typeSize(loop.AccuInit(), variables)
		inner[loop.AccuVar()] = max(inner[loop.AccuVar()], f.typeSize(loop.LoopStep(), inner))
		size = f.typeSize(loop.Result(), inner)
	}
	if size > maxTypeSize {
		f.types += maxTypeWork
		return maxTypeSize
	}
	f.types += size * size
	return size
}

func (f *effort) callSize(call ast.CallExpr, variables map[string]int64) int64 {
	args := call.Args()
	switch name := call.FunctionName(); {
	case name == "cel.@mapInsert" && len(args) == 3:
		return f.mapSize(args[1], args[2], variables)
	case name == "of" || name == "ofNonZeroValue" || name == "optional.of":
		return 1 + f.largest(variables, append([]ast.Expr{call.Target()}, args...)...)
	case name == operators.Index:
		f.typeSize(args[1], variables)
		return max(1, f.typeSize(args[0], variables)-1)
	case name == "matches" || name == "find" || name == "findAll":
		for _, arg := range args {
			if pattern, ok := arg.AsLiteral().(types.String); ok && f.patterns <= expensiveCost {
				f.patterns += priceOfSearch("", string(pattern), false)
			}
		}
	}
	return f.largest(variables, append([]ast.Expr{call.Target()}, args...)...)
}

// mapSize allows for the type of a computed key or of its value being inferred from the other's.
func (f *effort) mapSize(key, value ast.Expr, variables map[string]int64) int64 {
	keySize, valueSize := f.typeSize(key, variables), f.typeSize(value, variables)
	if key.Kind() == ast.LiteralKind {
		return 2 + valueSize
	}
	return 1 + 2*max(keySize, valueSize)
}

func (f *effort) largest(variables map[string]int64, exprs ...ast.Expr) int64 {
	size := int64(1)
	for _, e := range exprs {
		size = max(size, f.typeSize(e, variables))
	}
	return size
}
