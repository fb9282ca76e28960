package mapping

import "fmt"

// allowance is allowedReplicas in one version of one object.
type allowance struct {
	gives     *expression
	variables map[string]any
	// step is the number of the Scale's units in one replica.
	step int32
}

// Allows is false for a count of which the expression cannot tell.
func (a allowance) Allows(count int32) bool {
	allowed, err := a.gives.holds(withReplicas(a.variables, int64(count/a.step)))
	return err == nil && allowed
}

func (e *expression) holds(variables map[string]any) (bool, error) {
	value, err := e.evaluate(variables)
	if err != nil {
		return false, err
	}
	if value != nil {
		if truth, ok := value.Value().(bool); ok {
			return truth, nil
		}
	}
	return false, fmt.Errorf("%s must give a bool", e.field)
}
