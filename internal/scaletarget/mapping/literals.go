package mapping

import (
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/overloads"
)

// mixedLiterals lets the literals inside a call of dyn mix types.
//
// Kubernetes demands that all values of a map literal have one static type. Here self has no
// schema, so {"cluster": self.metadata.name, "group": component}, the most common selector of all,
// would be refused. The rule cannot be taken out of the environment, but a function can be exempted.
type mixedLiterals struct{}

var _ cel.ASTValidatorConfigurer = mixedLiterals{}

func (mixedLiterals) Name() string { return "scalebridge.mixed_literals" }

func (mixedLiterals) Validate(*cel.Env, cel.ValidatorConfig, *ast.AST, *cel.Issues) {}

func (mixedLiterals) Configure(config cel.MutableValidatorConfig) error {
	exempt, _ := config.GetOrDefault(cel.HomogeneousAggregateLiteralExemptFunctions, []string{}).([]string)
	return config.Set(cel.HomogeneousAggregateLiteralExemptFunctions, append(slices.Clone(exempt), overloads.TypeConvertDyn))
}

// wrapInDyn turns a parsed expression x into dyn(x), and returns the new ID of x. Doing this to the
// tree rather than to the text keeps the positions in errors true.
func wrapInDyn(tree *ast.AST) int64 {
	factory, root := ast.NewExprFactory(), tree.Expr()
	body := factory.NewUnspecifiedExpr(ast.MaxID(tree))
	body.SetKindCase(root)
	if position, ok := tree.SourceInfo().GetOffsetRange(root.ID()); ok {
		tree.SourceInfo().SetOffsetRange(body.ID(), position)
	}
	root.SetKindCase(factory.NewCall(root.ID(), overloads.TypeConvertDyn, body))
	return body.ID()
}
