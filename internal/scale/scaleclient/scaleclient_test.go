package scaleclient

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
)

func TestOnlyARealCountIsReadFromAScale(t *testing.T) {
	for body, want := range map[string]string{
		`"kind": "Scale", "spec": {}`: "0 0 ",
		`"kind": "Scale", "spec": {"replicas": 2}, "status": {"replicas": 3, "selector": "a!=b"}`: "2 3 a!=b",
		`"kind": "Scale", "status": {"selector": {"a": "b"}, "targetSelector": "a=b,c"}`:          "0 0 a=b,c",
		`"kind": "Scale", "status": {"selector": {"b": "2", "a": "1"}}`:                           "0 0 a=1,b=2",
		`"kind": "Scale", "spec": {"replicas": -2147483648}`:                                      "its Scale has a spec.replicas that is no count",
		`"kind": "Scale", "spec": {"replicas": "3"}`:                                              "its Scale has a spec.replicas that is no count",
		`"kind": "Scale", "status": {"replicas": 2147483648}`:                                     "its Scale has a status.replicas that is no count",
		`"kind": "Status", "status": "Success"`:                                                   "its scale subresource did not answer with a Scale",
	} {
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON([]byte("{" + body + "}")); err != nil {
			t.Fatal(err)
		}
		scale, err := decode(&object)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%d %d %s", scale.Spec.Replicas, scale.Status.Replicas, scale.Status.Selector)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func TestAnEchoedWriteReadsAsWhatWasSent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, version := range autoscaling.Versions() {
		for range 100 {
			sent := &autoscalingv1.Scale{
				TypeMeta:   metav1.TypeMeta{APIVersion: version.String(), Kind: "Scale"},
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "uid", ResourceVersion: fmt.Sprint(random.Int())},
				Spec:       autoscalingv1.ScaleSpec{Replicas: random.Int32() >> random.IntN(32)},
				Status:     autoscalingv1.ScaleStatus{Replicas: random.Int32(), Selector: []string{"", "a=b", "a notin (b),c"}[random.IntN(3)]},
			}
			if got, err := decode(encode(sent)); err != nil || !cmp.Equal(got, sent) {
				t.Fatalf("sent %+v, got %+v, %v", sent, got, err)
			}
		}
	}
}
