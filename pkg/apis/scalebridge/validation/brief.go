package validation

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	maxErrors = 20
	// An error repeats a value only if it is within these.
	maxQuotedBytes, maxQuotedEntries = 4096, 20
)

// Brief keeps the first errors, and leaves out their large values. Joining errors into a refusal
// takes quadratic time, and each may quote the whole of a list.
func Brief(errs field.ErrorList) field.ErrorList {
	var brief field.ErrorList
	for i, err := range errs {
		if i == maxErrors-1 && len(errs) > maxErrors {
			return append(brief, field.Invalid(field.NewPath(err.Field), field.OmitValueType{}, fmt.Sprintf("%d more errors, from here on, are not shown", len(errs)-i)))
		}
		kept := *err
		switch value := reflect.ValueOf(err.BadValue); value.Kind() {
		case reflect.String:
			if value.Len() > maxQuotedBytes {
				kept.BadValue = field.OmitValueType{}
			}
		case reflect.Slice, reflect.Map:
			if value.Len() > maxQuotedEntries || len(fmt.Sprint(err.BadValue)) > maxQuotedBytes {
				kept.BadValue = field.OmitValueType{}
			}
		}
		brief = append(brief, &kept)
	}
	return brief
}
