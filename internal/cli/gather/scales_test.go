package gather

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAScaleIsDerivedOnlyWhereItIsCertain(t *testing.T) {
	const (
		definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: caches.example.com}, spec: {versions: [
			{name: v1, subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .status.pods}}}]}}`
		ready = "selector: a=b, replicas: 2, conditions: [{type: Ready, status: 'True'}]"
	)
	// want is empty where the subresource has to be asked.
	for _, tc := range []struct{ kind, body, want string }{
		{"Deployment", "spec: {replicas: 3, selector: {matchLabels: {a: b}}}, status: {replicas: 2}", "3 2 a=b"},
		{"Deployment", "spec: {replicas: 3, selector: {matchExpressions: [{key: a, operator: In, values: [b, c]}]}}", "3 0 a in (b,c)"},
		{"ReplicationController", "spec: {replicas: 0, selector: {a: b}}", "0 0 a=b"},
		{"DeploymentConfig", "spec: {replicas: 3, selector: {a: b, deployment: x-1}}", "3 0 a=b,deploymentconfig=x"},
		{"Cache", "spec: {size: 3}, status: {size: 2, pods: a=b}", "3 2 a=b"},
		{"Cache", "spec: {}", ""},
		{"Cache", "spec: {size: -1}", ""},
		{"Cache", "spec: {size: 2147483648}", ""},
		{"ScaleTarget", "status: {observedGeneration: 2, desiredReplicas: 3, " + ready + "}", "3 2 a=b"},
		{"ScaleTarget", "status: {observedGeneration: 1, desiredReplicas: 3, " + ready + "}", ""},
		{"ScaleTarget", "status: {observedGeneration: 2, desiredReplicas: 3, conditions: [{type: Ready, status: 'False'}]}", ""},
		{"ScaleGroup", "spec: {replicas: 4}, status: {observedGeneration: 2, desiredReplicas: 3, " + ready + "}", "4 2 a=b"},
	} {
		c := newFakeCluster(t, Scope{}, definition)
		if err := c.discover(t.Context()); err != nil {
			t.Fatal(err)
		}
		object := parse[unstructured.Unstructured](t, manifestOf(tc.kind, "x", tc.body))
		object.SetGeneration(2)
		var got string
		if scale := c.scaleFuncOf(t.Context(), *c.relativeOf(object).Kind)(object); scale != nil {
			got = fmt.Sprintf("%d %d %s", scale.Spec.Replicas, scale.Status.Replicas, scale.Status.Selector)
		}
		if got != tc.want {
			t.Errorf("%s with %s: got %q, want %q", tc.kind, tc.body, got, tc.want)
		}
	}
}
