package mapping

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// Prices, in the units of the budget.
const (
	stepPrice  = 4
	entryPrice = 16
	listPrice  = 32
	mapPrice   = 96
	// lookupPrice is for finding a time zone or a locale.
	lookupPrice = 500
	// unaffordable is small enough to be multiplied by itself.
	unaffordable = budget + 1
)

// price bounds the work and the result of a call from its arguments. A function that is not named
// here must be linear in them.
func price(function string, args []ref.Val) int64 {
	// Arguments of the wrong type count as empty, and the call then fails.
	text := func(i int) string {
		if i >= len(args) {
			return ""
		}
		s, _ := args[i].(types.String)
		return string(s)
	}
	// occurrences is how often replace and split cut, which the argument at limit may lower.
	occurrences := func(limit int) int64 {
		n := int64(strings.Count(text(0), text(1)))
		if most, ok := args[len(args)-1].(types.Int); ok && len(args) > limit && most >= 0 {
			return min(n, int64(most))
		}
		return n
	}
	switch function {
	case tollFunction:
		if _, isList := args[0].(traits.Lister); isList {
			return 0
		}
		return surface(args[0]) + int64(args[1].(types.Int))
	case "dyn", "type", "optional.of", "hasValue", "value", "first", "last":
		return 0
	case "size", "optional.ofNonZeroValue":
		return int64(len(text(0))) / 8
	case "startsWith", "endsWith":
		return int64(len(text(1)))
	case operators.Equals, operators.NotEquals:
		if size(args[0]) == 0 || size(args[1]) == 0 {
			return min(surface(args[0]), surface(args[1]))
		}
	case operators.In:
		if _, isMap := args[1].(traits.Mapper); isMap {
			return weight(args[0])
		}
	case operators.Add, "slice", "reverse", "optional.unwrap", "unwrapOpt":
		if _, accumulates := args[0].(traits.MutableLister); accumulates {
			return surface(args[1])
		}
		return surface(args[0]) + surface(args[len(args)-1])
	case "cel.@mapInsert":
		total := mapPrice + surface(args[1])
		if entries, ok := args[1].(traits.Mapper); ok {
			for keys := entries.Iterator(); keys.HasNext() == types.True; {
				total += mapPrice + surface(keys.Next())
			}
		}
		return total
	case "lists.range":
		n, _ := args[0].(types.Int)
		return entryPrice * min(max(int64(n), 0), unaffordable)
	case "replace":
		return int64(len(text(0))) + occurrences(3)*int64(len(text(2)))
	case "split":
		return int64(len(text(0))) + occurrences(2)*entryPrice
	case "join":
		return weight(args[0]) + size(args[0])*int64(len(text(1)))
	case "format":
		return priceOfClauses(text(0)) + 8*weight(args[1])
	case "indexOf", "lastIndexOf":
		return weight(args...) + int64(len(text(0)))*int64(len(text(1)))/16
	case "matches", "find", "findAll":
		return priceOfSearch(text(0), text(1), function == "findAll")
	case "distinct":
		return weight(args[0]) * (1 + size(args[0])/16)
	case "sets.contains", "sets.intersects", "sets.equivalent":
		return weight(args[0])*(1+size(args[1])/32) + weight(args[1])*(1+size(args[0])/32)
	case "sort", "@sortByAssociatedKeys":
		return surface(args[0]) + 4*weight(args[len(args)-1])
	case "quantity", "isQuantity":
		// It is computed with all the digits that its exponent stands for.
		_, suffix, _ := strings.Cut(strings.ToLower(text(0)), "e")
		exponent, _ := strconv.ParseInt(suffix, 10, 32)
		digits := min(int64(len(text(0)))+max(exponent, -exponent), unaffordable)
		return digits * digits
	case "getFullYear", "getMonth", "getDayOfYear", "getDayOfMonth", "getDate", "getDayOfWeek", "getHours", "getMinutes", "getSeconds", "getMilliseconds":
		return weight(args...) + lookupPrice*int64(len(args)-1)
	case "url", "semver", "isSemver":
		return entryPrice * weight(args...)
	}
	return weight(args...)
}

// priceOfSteps is the price of going once through e, apart from what its calls are given.
func priceOfSteps(e ast.Expr) (total int64) {
	ast.PostOrderVisit(e, ast.NewExprVisitor(func(e ast.Expr) {
		switch total += stepPrice; e.Kind() {
		case ast.ListKind:
			total += listPrice
		case ast.MapKind, ast.StructKind:
			total += mapPrice + entryPrice*int64(e.AsMap().Size())
		}
	}))
	return total
}

// size is the number of entries of a list or a map. To its holder, an optional is a list.
func size(value ref.Val) int64 {
	switch value := value.(type) {
	case traits.Lister:
		return int64(value.Size().(types.Int))
	case traits.Mapper:
		return int64(value.Size().(types.Int))
	case *types.Optional:
		if value.HasValue() {
			return 1
		}
	}
	return 0
}

// surface is the price of a value's top level.
func surface(value ref.Val) int64 {
	switch value := value.(type) {
	case types.String:
		return int64(len(value))
	case types.Bytes:
		return int64(len(value))
	case traits.Lister, traits.Mapper, *types.Optional:
		return entryPrice * size(value)
	case types.Int, types.Uint, types.Double, types.Bool, types.Null, types.Timestamp, types.Duration:
		return 0
	}
	// A URL or a version is as large as the text that it was made of.
	if parsed, ok := value.Value().(fmt.Stringer); ok {
		return entryPrice * int64(len(parsed.String()))
	}
	return 0
}

// weight is the price of all that is in values. What they hold many times counts as many times, so
// the count stops when it is past the budget.
func weight(values ...ref.Val) int64 {
	var total int64
	var add func(ref.Val)
	add = func(value ref.Val) {
		total += surface(value)
		switch value := value.(type) {
		case *types.Optional:
			if value.HasValue() {
				add(value.GetValue())
			}
		case traits.Iterable:
			entries, isMap := value.(traits.Mapper)
			for next := value.Iterator(); total <= budget && next.HasNext() == types.True; {
				entry := next.Next()
				if add(entry); isMap {
					add(entries.Get(entry))
				}
			}
		}
	}
	for _, value := range values {
		add(value)
	}
	return min(total, unaffordable)
}

var (
	formatClause = regexp.MustCompile(`%(?:%|\.(\d+)|[ef])`)
	ignoresCase  = regexp.MustCompile(`\(\?[a-zA-Z]*i`)
	wideClass    = regexp.MustCompile(`-(\\x\{|[^\x00-\x7f])|\\[pP]`)
)

func priceOfClauses(format string) int64 {
	total := int64(len(format)) + lookupPrice*int64(strings.Count(format, "%"))
	if total > budget {
		return total
	}
	for _, clause := range formatClause.FindAllStringSubmatch(format, -1) {
		precision, _ := strconv.ParseInt(clause[1], 10, 32)
		total += precision
	}
	return total
}

// priceOfSearch is for compiling a regular expression, and running each of its instructions on each byte.
func priceOfSearch(text, pattern string, all bool) int64 {
	total := entryPrice * int64(len(pattern))
	if len(pattern) > maxExpressionLength {
		return unaffordable
	}
	// The parser spells out Unicode's classes, and folds the case of a range letter by letter.
	perClass := int64(2_000)
	if ignoresCase.MatchString(pattern) {
		perClass = 100_000
	}
	if total += perClass * int64(len(wideClass.FindAllStringIndex(pattern, -1))); total > budget {
		return total
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return total
	}
	steps, length := instructions(parsed), min(int64(len(text)), unaffordable)
	total += steps * (entryPrice + length/4)
	if all && total <= budget {
		total += entryPrice * length
		if backtracks(parsed, true) {
			total += steps * length / 64 * length
		}
	}
	return total
}

func instructions(re *syntax.Regexp) int64 {
	total := int64(1)
	if re.Op == syntax.OpLiteral {
		total = int64(len(re.Rune))
	}
	for _, sub := range re.Sub {
		total += instructions(sub)
	}
	return min(total*int64(max(1, re.Min, re.Max)), unaffordable)
}

// backtracks reports whether a search can read any distance past the match that it gives, so that
// finding all matches is quadratic. One character that repeats at the very end cannot cause that.
func backtracks(re *syntax.Regexp, last bool) bool {
	if openRange := re.Op == syntax.OpRepeat && re.Max < 0; openRange || re.Op == syntax.OpStar || re.Op == syntax.OpPlus {
		return !last || instructions(re.Sub[0]) > 1
	}
	for i, sub := range re.Sub {
		if followed := re.Op == syntax.OpConcat && i < len(re.Sub)-1; backtracks(sub, last && re.Op != syntax.OpRepeat && !followed) {
			return true
		}
	}
	return false
}
