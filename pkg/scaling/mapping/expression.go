package mapping

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
)

// assumedSize stands in for the length of every list, map and string of a target when the cost of
// an expression is estimated, since no schema is at hand. It admits two nested loops but not three.
const assumedSize = 100

// An error may quote a value, and ends up in a condition.
const maxErrorLength, maxIssues = 512, 5

type resultKind int

const (
	countResult resultKind = iota
	selectorResult
)

// expression is the compiled CEL of one field of a mapping.
type expression struct {
	field         string
	program       program
	usesComponent bool
}

var celEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).NewExpressionsEnv().Extend(
		cel.Variable("self", cel.DynType),
		cel.Variable("component", cel.StringType),
		cel.ASTValidators(mixedLiterals{}),
	)
})

func compile(field, source string, result resultKind) (*expression, error) {
	env, err := celEnvironment()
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

	e := &expression{field: field}
	// The library's planner finds the constants that are wrong, such as int("a").
	if _, err := env.Program(checked); err != nil {
		return nil, err
	}
	if e.program, err = newProgram(env, tree); err != nil {
		return nil, err
	}
	references := tree.ReferenceMap()
	usesSelf := false
	for _, reference := range references {
		e.usesComponent = e.usesComponent || reference.Name == "component"
		usesSelf = usesSelf || reference.Name == "self"
	}
	// What depends on no variable will be wrong for every target, so it can be refused now.
	if !usesSelf && !e.usesComponent {
		if err := e.try(result); err != nil {
			return nil, fmt.Errorf("at position 1:1: %w", err)
		}
	}
	return e, nil
}

func (e *expression) try(result resultKind) (err error) {
	if result == selectorResult {
		_, err = e.selector(nil)
	} else {
		_, err = e.count(nil)
	}
	return err
}

// evaluate returns nil for null and for an optional with no value.
func (e *expression) evaluate(variables map[string]any) (ref.Val, error) {
	value, err := e.program.eval(variables)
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

func (k resultKind) check(result *types.Type) error {
	if result.TypeName() == "optional_type" {
		result = result.Parameters()[0]
	}
	switch kind := result.Kind(); {
	case kind == types.DynKind:
		return nil
	case k == countResult && kind != types.IntKind:
		return fmt.Errorf("must give an int, not %s", result)
	case k == selectorResult && kind != types.StringKind && kind != types.MapKind:
		return fmt.Errorf("must give %s, not %s", selectorForms, result)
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
