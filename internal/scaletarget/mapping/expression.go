package mapping

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
)

// assumedSize stands in for the length of every list, map and string of a target when the cost of
// an expression is estimated, since no schema is at hand. It admits two nested loops but not three.
const assumedSize = 100

// An error may quote a value, and ends up in a condition.
const maxErrorLength, maxIssues = 512, 5

// role says what an expression gives, and whether it has the variable `replicas`.
type role struct {
	result  string
	kinds   []types.Kind
	counted bool
	// try evaluates an expression that depends on no variable.
	try func(*expression) error
}

func trying[T any](evaluate func(*expression, map[string]any) (T, error)) func(*expression) error {
	return func(e *expression) error { _, err := evaluate(e, nil); return err }
}

var (
	countResult     = role{"an int", []types.Kind{types.IntKind}, false, trying((*expression).count)}
	selectorResult  = role{selectorForms, []types.Kind{types.StringKind, types.MapKind}, false, trying((*expression).selector)}
	namesResult     = role{"a list of strings", []types.Kind{types.ListKind}, false, trying((*expression).names)}
	effectiveResult = role{"an int or null", []types.Kind{types.IntKind, types.NullTypeKind}, true, trying((*expression).count)}
	allowedResult   = role{"a bool", []types.Kind{types.BoolKind}, true, trying((*expression).holds)}
	truthResult     = role{"a bool", []types.Kind{types.BoolKind}, false, trying((*expression).holds)}
	scalarResult    = role{"an int, a string or a bool", []types.Kind{types.IntKind, types.StringKind, types.BoolKind}, true, trying((*expression).scalar)}
)

// expression is the compiled CEL of one field of a mapping.
type expression struct {
	field         string
	program       program
	usesComponent bool
	// budget is what one evaluation may spend.
	budget int64
}

var celEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).NewExpressionsEnv().Extend(
		cel.Variable("self", cel.DynType),
		cel.Variable("component", cel.StringType),
		cel.ASTValidators(mixedLiterals{}),
	)
})

var countedEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := celEnvironment()
	if err != nil {
		return nil, err
	}
	return env.Extend(cel.Variable("replicas", cel.IntType))
})

func variablesOf(object *unstructured.Unstructured, component string) map[string]any {
	variables := map[string]any{"component": component}
	if object != nil {
		variables["self"] = object.Object
	}
	return variables
}

func withReplicas(variables map[string]any, replicas int64) map[string]any {
	variables = maps.Clone(variables)
	variables["replicas"] = replicas
	return variables
}

func compile(field, source string, result role) (*expression, error) {
	environmentOf := celEnvironment
	if result.counted {
		environmentOf = countedEnvironment
	}
	env, err := environmentOf()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, withPositions(issues)
	}
	if err := checkEffort(parsed.NativeRep()); err != nil {
		return nil, fmt.Errorf("at position 1:1: %w", err)
	}
	body := wrapInDyn(parsed.NativeRep())
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, withPositions(issues)
	}
	tree := checked.NativeRep()
	if err := result.check(tree.GetType(body)); err != nil {
		return nil, fmt.Errorf("at position 1:1: %w", err)
	}
	cost, err := env.EstimateCost(checked, &library.CostEstimator{SizeEstimator: assumedSizes{}})
	if err != nil {
		return nil, fmt.Errorf("estimating the cost: %w", err)
	}
	if cost.Max > celconfig.PerCallLimit {
		return nil, fmt.Errorf("at position %s: the estimated cost, %d, exceeds the limit of %d; nest fewer loops",
			innermostLoop(tree), cost.Max, celconfig.PerCallLimit)
	}

	e := &expression{field: field, budget: budget}
	// The library's planner finds the constants that are wrong, such as int("a").
	if _, err := env.Program(checked); err != nil {
		return nil, err
	}
	if e.program, err = newProgram(env, tree); err != nil {
		return nil, err
	}
	references := tree.ReferenceMap()
	varies := false
	for _, reference := range references {
		e.usesComponent = e.usesComponent || reference.Name == "component"
		varies = varies || reference.Name == "self" || reference.Name == "replicas"
	}
	// What depends on no variable will be wrong for every target, so it can be refused now.
	if !varies && !e.usesComponent {
		if err := result.try(e); err != nil {
			return nil, fmt.Errorf("at position 1:1: %w", err)
		}
	}
	return e, nil
}

// evaluate returns nil for null and for an optional with no value.
func (e *expression) evaluate(variables map[string]any) (ref.Val, error) {
	value, err := e.program.eval(variables, e.budget)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be evaluated: %.*s", e.field, maxErrorLength, err.Error())
	}
	if optional, ok := value.(*types.Optional); ok {
		if !optional.HasValue() {
			return nil, nil
		}
		value = optional.GetValue()
	}
	if value.Type() == types.NullType {
		return nil, nil
	}
	return value, nil
}

func (r role) check(result *types.Type) error {
	if result.TypeName() == "optional_type" {
		result = result.Parameters()[0]
	}
	if kind := result.Kind(); kind != types.DynKind && !slices.Contains(r.kinds, kind) {
		return fmt.Errorf("must give %s, not %s", r.result, result)
	}
	return nil
}

func withPositions(issues *cel.Issues) error {
	var messages []string
	for _, issue := range issues.Errors()[:min(len(issues.Errors()), maxIssues)] {
		messages = append(messages, fmt.Sprintf("at position %d:%d: %.*s", max(issue.Location.Line(), 1), max(issue.Location.Column(), 0)+1, maxErrorLength, issue.Message))
	}
	return errors.New(strings.Join(messages, "; "))
}

// innermostLoop returns the line and column of the most deeply nested loop, or of the start.
func innermostLoop(tree *ast.AST) string {
	position, deepest := "1:1", -1
	for _, loop := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.ComprehensionKind)) {
		if at := tree.SourceInfo().GetStartLocation(loop.ID()); loop.Depth() > deepest && at.Line() > 0 {
			position, deepest = fmt.Sprintf("%d:%d", at.Line(), at.Column()+1), loop.Depth()
		}
	}
	return position
}

type assumedSizes struct{}

func (assumedSizes) EstimateSize(checker.AstNode) *checker.SizeEstimate {
	return &checker.SizeEstimate{Max: assumedSize}
}

func (assumedSizes) EstimateCallCost(string, string, *checker.AstNode, []checker.AstNode) *checker.CallEstimate {
	return nil
}
