package mapping

import (
	"fmt"
	"strings"

	"github.com/google/cel-go/interpreter"
)

const (
	// budget is what one evaluation may spend. A unit is about a byte that is read or made.
	budget = 10_000_000
	// expensiveCost is far more than a built-in profile spends.
	expensiveCost = budget / 20
	// searchBudget is that of allowedReplicas, which one write may evaluate hundreds of times.
	searchBudget = budget / 100
)

// expensiveSlots bounds the memory of all evaluations together. The cheap ones never wait.
var expensiveSlots = make(chan struct{}, 2)

// meter holds the variables of one evaluation, and what it has spent.
type meter struct {
	interpreter.Activation
	variables    map[string]any
	spent, limit int64
}

func (m *meter) ResolveName(name string) (any, bool) {
	if name == meterVariable {
		return m, true
	}
	value, found := m.variables[name]
	return value, found
}

// pay panics with overBudget, since CEL's logic and loops go on past an error.
func (m *meter) pay(function string, price int64) {
	if price > m.limit-m.spent {
		panic(overBudget{function, m.limit})
	}
	if m.spent <= expensiveCost && m.spent+price > expensiveCost {
		expensiveSlots <- struct{}{}
	}
	m.spent += price
}

func (m *meter) close() {
	if m.spent > expensiveCost {
		<-expensiveSlots
	}
}

type overBudget struct {
	function string
	limit    int64
}

func (e overBudget) Error() string {
	where := fmt.Sprintf("at %q", strings.Trim(e.function, "_@"))
	if e.function == tollFunction {
		where = "in a loop"
	}
	return fmt.Sprintf("cost limit exceeded %s: an expression may read and make about %g MB; work on smaller parts of the target", where, float64(e.limit)/1e6)
}
