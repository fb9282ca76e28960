package mapping

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/randfill"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// gibberish returns a mapping whose every field is set, to text that no field accepts.
func gibberish(seed int64) (spec scalebridgev1.Mapping) {
	randfill.NewWithSeed(seed).NilChance(0).NumElements(1, 3).Funcs(func(text *string, c randfill.Continue) {
		*text = "((" + c.String(0)
	}).Fill(&spec)
	return spec
}

// withField returns spec with one field of source.
func withField(spec, source scalebridgev1.Mapping, index int) scalebridgev1.Mapping {
	reflect.ValueOf(&spec).Elem().Field(index).Set(reflect.ValueOf(source).Field(index))
	return spec
}

func TestEveryFieldIsOverriddenKeyedAndCompiled(t *testing.T) {
	base, other := gibberish(1), gibberish(2)
	for field := range reflect.TypeFor[scalebridgev1.Mapping]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		t.Run(name, func(t *testing.T) {
			alone, changed := withField(scalebridgev1.Mapping{}, other, field.Index[0]), withField(base, other, field.Index[0])
			if Key(changed) == Key(base) {
				t.Error("it is not part of the key")
			}
			if name == "replicasPath" || name == "replicasExpression" {
				changed.ReplicasPath, changed.ReplicasExpression = alone.ReplicasPath, alone.ReplicasExpression
			}
			if name == "scaleDown" {
				changed.SafeToScaleDown = ""
			}
			if diff := cmp.Diff(changed, overlay(base, &alone)); diff != "" {
				t.Errorf("it is not overridden, or not alone:\n%s", diff)
			}
			if _, errs := Compile(alone, nil); len(errs) == 0 || !strings.HasPrefix(errs[0].Field, name) {
				t.Errorf("Compile does not check it: got the errors %v", errs)
			}
		})
	}
}

func TestAnEmptyListIsAsGoodAsNone(t *testing.T) {
	base, empty := gibberish(1), scalebridgev1.Mapping{RevisionLabels: []string{}}
	if diff := cmp.Diff(base, Override(base, &empty)); diff != "" {
		t.Errorf("it overrides:\n%s", diff)
	}
	if got, want := Key(empty), Key(scalebridgev1.Mapping{}); got != want {
		t.Errorf("got the key %s, want %s", got, want)
	}
}

func TestWhatAProfileSaysOfItsOwnPodsAndCountIsNotInherited(t *testing.T) {
	base := gibberish(1)
	if got := Override(base, &scalebridgev1.Mapping{Selector: "leaders"}); got.PodsPerReplica != "" || got.EffectiveReplicas == "" {
		t.Errorf("with another selector, got %+v", got)
	}
	if got := Override(base, &scalebridgev1.Mapping{ReplicasPath: ".spec.other"}); got.PodsPerReplica == "" || got.EffectiveReplicas != "" || got.AlsoSet != nil || got.SafeToScaleDown != "" {
		t.Errorf("with another path, got %+v", got)
	}
}
