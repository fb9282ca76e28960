package mapping

import (
	"fmt"
	"math"
)

// count evaluates the expression as a count. It returns nil if the expression gives no value, or
// if there is no expression.
func (e *expression) count(variables map[string]any) (*int32, error) {
	if e == nil {
		return nil, nil
	}
	value, err := e.evaluate(variables)
	if err != nil || value == nil {
		return nil, err
	}
	count, ok := asCount(value.Value())
	if !ok {
		return nil, notACount(e.field+" gives", value.Value())
	}
	return &count, nil
}

// asCount converts without ever rounding or wrapping.
func asCount(value any) (int32, bool) {
	number, ok := value.(float64)
	if integer, isInteger := value.(int64); isInteger {
		number, ok = float64(integer), true
	}
	if !ok || number != math.Trunc(number) || number < 0 || number > math.MaxInt32 {
		return 0, false
	}
	return int32(number), true
}

func notACount(subject string, value any) error {
	return fmt.Errorf("%s %s, but a count is a whole number from 0 to %d", subject, describe(value), math.MaxInt32)
}

// describe quotes no text of the target: whoever may read a Scale need not be allowed to read that.
func describe(value any) string {
	switch value.(type) {
	case int64, float64, bool:
		return fmt.Sprint(value)
	case string:
		return "a string"
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	}
	return "a value of another type"
}
