package mapping

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	kjson "sigs.k8s.io/json"
)

const selectorForms = "a selector string, a map of labels or a LabelSelector"

const maxSelectorBytes = 64 << 10

var errEmptySelector = errors.New("it is empty, which would select every pod of the namespace")

func (e *expression) selector(variables map[string]any) (labels.Selector, error) {
	value, err := e.evaluate(variables)
	if err != nil {
		return nil, err
	}
	selector, err := asSelector(value)
	if err != nil {
		return nil, fmt.Errorf("%s gives no usable selector: %.*s", e.field, maxErrorLength, err.Error())
	}
	return selector, nil
}

func asSelector(value ref.Val) (labels.Selector, error) {
	if value == nil {
		return nil, errEmptySelector
	}
	if weight(value) > maxSelectorBytes {
		return nil, fmt.Errorf("it has more than %d KiB", maxSelectorBytes>>10)
	}
	if text, ok := value.(types.String); ok {
		return parseSelector(string(text))
	}
	if value.Type() != types.MapType {
		return nil, fmt.Errorf("it is of type %s, not %s", value.Type().TypeName(), selectorForms)
	}
	native, err := value.ConvertToNative(types.JSONValueType)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(native)
	if err != nil {
		return nil, err
	}

	// Pointers tell a null, which is no label value, from an empty string, which is one.
	var plain map[string]*string
	var structured metav1.LabelSelector
	if json.Unmarshal(encoded, &plain) == nil {
		structured.MatchLabels = make(map[string]string, len(plain))
		for key, value := range plain {
			if value == nil {
				return nil, fmt.Errorf("the value of %q is null", key)
			}
			structured.MatchLabels[key] = *value
		}
	} else if unknown, err := kjson.UnmarshalStrict(encoded, &structured); err != nil || len(unknown) > 0 {
		return nil, errors.New("it is neither a map of strings nor a LabelSelector")
	}
	selector, err := metav1.LabelSelectorAsSelector(&structured)
	if err != nil {
		return nil, err
	}
	return portable(selector)
}

func parseSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, err
	}
	return portable(selector)
}

// portable respells a selector for client-go's scale client, which fails on !=, < and >.
func portable(selector labels.Selector) (labels.Selector, error) {
	requirements, _ := selector.Requirements()
	if len(requirements) == 0 {
		return nil, errEmptySelector
	}
	respelled := make([]labels.Requirement, len(requirements))
	for i, requirement := range requirements {
		switch requirement.Operator() {
		case selection.LessThan, selection.GreaterThan:
			return nil, fmt.Errorf("it has the comparison %s, which the HPA cannot parse", &requirement)
		case selection.NotEquals:
			notIn, err := labels.NewRequirement(requirement.Key(), selection.NotIn, requirement.ValuesUnsorted())
			if err != nil {
				return nil, err
			}
			respelled[i] = *notIn
		default:
			respelled[i] = requirement
		}
	}
	return labels.NewSelector().Add(respelled...), nil
}
