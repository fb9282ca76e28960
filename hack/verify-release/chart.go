package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

const chartDir = "artifacts/chart"

// valuesSchema is the part of a JSON schema that says which values there are.
type valuesSchema struct {
	Ref         string                  `json:"$ref"`
	Definitions map[string]valuesSchema `json:"definitions"`
	Properties  map[string]valuesSchema `json:"properties"`
	Enum        []any                   `json:"enum"`
}

// chartValues returns the values that the schema accepts, and their choices as "value=choice". Those
// that values.yaml lists are documented. Keys within a free-form value, such as resources, are only its default.
func chartValues(root string) (accepted, documented sets.Set[string], err error) {
	var (
		top      valuesSchema
		defaults map[string]any
	)
	chart := filepath.Join(root, chartDir)
	if err := errors.Join(decode(filepath.Join(chart, "values.schema.json"), &top), decode(filepath.Join(chart, "values.yaml"), &defaults)); err != nil {
		return nil, nil, err
	}
	accepted, documented = sets.New[string](), sets.New[string]()
	var walk func(prefix string, parent valuesSchema, defaults map[string]any)
	walk = func(prefix string, parent valuesSchema, defaults map[string]any) {
		for key, schema := range parent.Properties {
			if name, ok := strings.CutPrefix(schema.Ref, "#/definitions/"); ok {
				schema = top.Definitions[name]
			}
			path := prefix + key
			names := []string{path}
			for _, choice := range schema.Enum {
				names = append(names, fmt.Sprintf("%s=%v", path, choice))
			}
			accepted.Insert(names...)
			value, listed := defaults[key]
			if listed {
				documented.Insert(names...)
			}
			nested, _ := value.(map[string]any)
			walk(path+".", schema, nested)
		}
	}
	walk("", top, defaults)
	return accepted, documented, nil
}

func decode(path string, into any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(content, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
