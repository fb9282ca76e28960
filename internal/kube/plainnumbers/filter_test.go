package plainnumbers

import "testing"

func TestOnlyTheScalarsOfAMappingAreQuoted(t *testing.T) {
	const same = ""
	for _, test := range []struct{ contentType, body, want string }{
		{"application/json", `{"spec":{"mapping":{"defaultReplicas":1},"minReplicas":2}}`, `{"spec":{"mapping":{"defaultReplicas":"1"},"minReplicas":2}}`},
		{"application/apply-patch+yaml", "spec: {variants: [{mapping: {alsoSet: [{value: true}]}}]}", `{"spec":{"variants":[{"mapping":{"alsoSet":[{"value":"true"}]}}]}}`},
		{"application/json-patch+json", `[{"op":"add","path":"/spec/mapping/maxReplicas","value":9}]`, `[{"op":"add","path":"/spec/mapping/maxReplicas","value":"9"}]`},
		{"application/json-patch+json", `[{"op":"add","path":"/spec/mapping","value":{"maxReplicas":9}}]`, `[{"op":"add","path":"/spec/mapping","value":{"maxReplicas":"9"}}]`},
		{"application/json-patch+json", `[{"op":"add","value":{"mapping":1}}, 3]`, same},
		{"application/json", `{"metadata": {"mapping": {"a": 1}}, "spec": {"mapping": {"selector": "1"}}}`, same},
		{"application/json", `{"spec": {"mapping": 1}}`, same},
		{"application/json", `{"spec": {"mapping": {"a": 1}`, same},
		{"application/yaml", "spec: {mapping: {a: 1, a: 2}}", same},
	} {
		if test.want == same {
			test.want = test.body
		}
		if got := string(quoted([]byte(test.body), test.contentType)); got != test.want {
			t.Errorf("%s became %s, want %s", test.body, got, test.want)
		}
	}
}
