package stored

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Column is one column that kubectl prints for objects of type T.
type Column[T runtime.Object] struct {
	Name, Description string
	// Type is the OpenAPI type of the cells. Empty means "string".
	Type string
	// Wide shows the column only with -o wide.
	Wide bool
	Cell func(T) any
}

// Table is a rest.TableConvertor that puts its columns between the name and the age.
type Table[T runtime.Object] []Column[T]

// ConvertToTable converts an object or a list.
func (t Table[T]) ConvertToTable(_ context.Context, object, options runtime.Object) (*metav1.Table, error) {
	rows, err := metatable.MetaToTableRow(object, func(obj runtime.Object, _ metav1.Object, name, age string) ([]any, error) {
		typed, ok := obj.(T)
		if !ok {
			return nil, fmt.Errorf("cannot show a %T as a %T", obj, typed)
		}
		return arrange[T, any](t, name, age, func(c Column[T]) any { return c.Cell(typed) }), nil
	})
	if err != nil {
		return nil, err
	}
	table := &metav1.Table{Rows: rows}
	if list, err := meta.ListAccessor(object); err == nil {
		table.ResourceVersion, table.Continue, table.RemainingItemCount = list.GetResourceVersion(), list.GetContinue(), list.GetRemainingItemCount()
	} else if common, err := meta.CommonAccessor(object); err == nil {
		table.ResourceVersion = common.GetResourceVersion()
	}
	if tableOptions, ok := options.(*metav1.TableOptions); !ok || tableOptions == nil || !tableOptions.NoHeaders {
		table.ColumnDefinitions = arrange(t,
			metav1.TableColumnDefinition{Name: "Name", Type: "string", Format: "name", Description: "The name of the object."},
			metav1.TableColumnDefinition{Name: "Age", Type: "string", Description: "The time since the object was created."},
			Column[T].definition)
	}
	return table, nil
}

func (c Column[T]) definition() metav1.TableColumnDefinition {
	definition := metav1.TableColumnDefinition{Name: c.Name, Type: c.Type, Description: c.Description}
	if c.Type == "" {
		definition.Type = "string"
	}
	if c.Wide {
		definition.Priority = 1
	}
	return definition
}

// arrange orders a row as kubectl's own are: the name, the columns, the age, the wide columns.
func arrange[T runtime.Object, V any](t Table[T], name, age V, of func(Column[T]) V) []V {
	row, wide := []V{name}, []V{age}
	for _, column := range t {
		if column.Wide {
			wide = append(wide, of(column))
		} else {
			row = append(row, of(column))
		}
	}
	return append(row, wide...)
}

// CountCell shows a count that may not be known.
func CountCell(count *int32) any {
	if count == nil {
		return "<unknown>"
	}
	return int64(*count)
}
