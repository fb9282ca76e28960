package patchtypes

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

func TestNoDirectiveHidesANumberOrIsTakenForAMistake(t *testing.T) {
	for _, before := range []string{
		`"$retainKeys":["template"]`,
		`"selector":{"$patch":"replace","a":"\/"}`,
		`"strategy":{"resources":{"limits":{"$patch":"replace","cpu":0.5}}}`,
		`"triggers":[{"$patch":"replace"}]`,
		`"template":{"spec":{"$setElementOrder/containers":[{"name":"a"}],"containers":[{"name":"a","$patch":"delete","args":[{"$patch":"replace"}]}]}}`,
	} {
		check := func(count string) error {
			return checkTypes([]byte(`{"spec":{`+before+`,"replicas":`+count+`}}`), types.StrategicMergePatchType, reflect.TypeFor[appsv1.DeploymentConfig]())
		}
		if err := check("3"); err != nil {
			t.Errorf("%s: %v", before, err)
		}
		if err := check("4294967296"); err == nil || !strings.Contains(err.Error(), "spec.replicas") {
			t.Errorf("%s with a count that wraps: %v", before, err)
		}
	}
}
