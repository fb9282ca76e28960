package mapping

import (
	"errors"
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// No expression can spell these names.
const (
	meterVariable = "@meter"
	// tollFunction(x, n) is x, for the price of n and of looking at x's top level.
	tollFunction = "@toll"
)

// program is an expression that pays for each step before it takes it. A cel.Program charges for a
// call when the call has returned, which is after the memory has been taken.
type program struct {
	root interpreter.InterpretableV2
}

var celFunctions = sync.OnceValues(func() (interpreter.Dispatcher, error) {
	env, err := celEnvironment()
	if err != nil {
		return nil, err
	}
	dispatcher := interpreter.NewDispatcher()
	for _, function := range env.Functions() {
		bindings, err := function.Bindings()
		if err := errors.Join(err, dispatcher.Add(bindings...)); err != nil {
			return nil, err
		}
	}
	return dispatcher, nil
})

// newProgram changes tree.
func newProgram(env *cel.Env, tree *ast.AST) (program, error) {
	dispatcher, err := celFunctions()
	if err != nil {
		return program{}, err
	}
	addTolls(tree)
	provider, adapter := env.CELTypeProvider(), env.CELTypeAdapter()
	planner := interpreter.NewInterpreter(dispatcher, env.Container, provider, adapter, interpreter.NewAttributeFactory(env.Container, adapter, provider))
	root, err := planner.NewInterpretable(tree, interpreter.CustomDecoratorV2(func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, ok := step.(interpreter.InterpretableCall)
		if !ok {
			return step, nil
		}
		overload, found := dispatcher.FindOverload(call.OverloadID())
		if !found {
			overload, _ = dispatcher.FindOverload(call.Function())
		}
		return &meteredCall{id: call.ID(), function: call.Function(), args: call.Args(), overload: overload}, nil
	}))
	return program{root}, err
}

// addTolls puts a call wherever work is done without one: at the start and at each iteration of a loop,
// and where a key is hashed.
func addTolls(tree *ast.AST) {
	factory, id := ast.NewExprFactory(), ast.MaxID(tree)
	toll := func(e ast.Expr, price int64) ast.Expr {
		id += 2
		return factory.NewCall(id, tollFunction, e, factory.NewLiteral(id+1, types.Int(price)))
	}
	key := func(e ast.Expr) ast.Expr {
		if e.Kind() == ast.LiteralKind {
			return e
		}
		return toll(e, 0)
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch call, loop := e.AsCall(), e.AsComprehension(); {
		case e.Kind() == ast.ComprehensionKind:
			iteration := priceOfSteps(loop.LoopCondition()) + priceOfSteps(loop.LoopStep())
			e.SetKindCase(factory.NewComprehensionTwoVar(e.ID(), toll(loop.IterRange(), 0), loop.IterVar(), loop.IterVar2(), loop.AccuVar(),
				loop.AccuInit(), toll(loop.LoopCondition(), iteration), loop.LoopStep(), loop.Result()))
		case e.Kind() == ast.MapKind:
			var entries []ast.EntryExpr
			for _, entry := range e.AsMap().Entries() {
				pair := entry.AsMapEntry()
				entries = append(entries, factory.NewMapEntry(entry.ID(), key(pair.Key()), pair.Value(), pair.IsOptional()))
			}
			e.SetKindCase(factory.NewMap(e.ID(), entries))
		case call.FunctionName() == operators.Index || call.FunctionName() == operators.OptIndex:
			e.SetKindCase(factory.NewCall(e.ID(), call.FunctionName(), call.Args()[0], key(call.Args()[1])))
		}
	}))
}

func (p program) eval(variables map[string]any, limit int64) (value ref.Val, err error) {
	m := &meter{Activation: interpreter.EmptyActivation(), variables: variables, limit: limit}
	defer m.close()
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case overBudget:
			err = cause
		default:
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	value = p.root.Eval(m)
	if failure, ok := value.(*types.Err); ok {
		return nil, failure
	}
	return value, nil
}

// meteredCall stands in for each of the interpreter's calls.
type meteredCall struct {
	id       int64
	function string
	args     []interpreter.InterpretableV2
	overload *functions.Overload
}

func (c *meteredCall) ID() int64 { return c.id }

func (c *meteredCall) Eval(variables interpreter.Activation) ref.Val {
	return c.Exec(interpreter.AsFrame(variables))
}

func (c *meteredCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	if c.function == "or" || c.function == "orValue" {
		return c.or(frame)
	}
	args := make([]ref.Val, len(c.args))
	strict := c.overload == nil || !c.overload.NonStrict
	for i, arg := range c.args {
		if args[i] = arg.Exec(frame); strict && types.IsError(args[i]) {
			return args[i]
		}
	}
	m, _ := frame.ResolveName(meterVariable)
	m.(*meter).pay(c.function, price(c.function, args))

	switch o := c.overload; {
	case c.function == tollFunction:
		return args[0]
	case c.function == operators.Equals:
		return types.Equal(args[0], args[1])
	case c.function == operators.NotEquals:
		return types.Bool(types.Equal(args[0], args[1]) != types.True)
	case o == nil, o.OperandTrait != 0 && !args[0].Type().HasTrait(o.OperandTrait):
		return types.NewErr("no such overload: %s", c.function)
	case c.function == operators.Add:
		return flat(o.Binary(args[0], args[1]))
	case len(args) == 1 && o.Unary != nil:
		return o.Unary(args[0])
	case len(args) == 2 && o.Binary != nil:
		return o.Binary(args[0], args[1])
	default:
		return o.Function(args...)
	}
}

// or evaluates its second argument only if the first is an empty optional.
func (c *meteredCall) or(frame *interpreter.ExecutionFrame) ref.Val {
	first := c.args[0].Exec(frame)
	switch optional, ok := first.(*types.Optional); {
	case !ok:
		return types.MaybeNoSuchOverloadErr(first)
	case !optional.HasValue():
		return c.args[1].Exec(frame)
	case c.function == "orValue":
		return optional.GetValue()
	}
	return first
}

// flat copies a sum of lists, which is otherwise a tree that each access would climb for free.
func flat(sum ref.Val) ref.Val {
	list, ok := sum.(traits.Lister)
	if _, accumulates := sum.(traits.MutableLister); !ok || accumulates {
		return sum
	}
	entries := make([]ref.Val, size(list))
	for i := range entries {
		entries[i] = list.Get(types.Int(i))
	}
	return types.NewRefValList(types.DefaultTypeAdapter, entries)
}
