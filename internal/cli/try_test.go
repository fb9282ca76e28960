package cli

import (
	"strings"
	"testing"
)

func TestTryHonoursEachFieldOfAMappingAndTheSchema(t *testing.T) {
	const (
		cache = `{apiVersion: example.com/v1, kind: Cache, metadata: {name: c}, spec: {size: 3, hosts: 4, handedOver: -1, proxy: {}, pools: [{name: a, size: 1}]}}
---
`
		definition = `
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.com
  names: {kind: Cache}
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
              maxSize: {type: integer}
              image: {type: string}
              config: {type: object, x-kubernetes-preserve-unknown-fields: true}
              groups: {type: object, additionalProperties: {type: object, properties: {size: {type: integer}}}}
              proxy: {type: object, properties: {auth: {type: string}, replicaCount: {type: integer}}}
              pools: {type: array, items: {type: object, properties: {name: {type: string}, size: {type: integer}}}}`
		size     = "replicasPath: .spec.size, "
		parts    = "replicasPath: .spec.$(component).replicaCount, defaultReplicas: 1, "
		variants = "variants: [{components: [main], mapping: {replicasPath: .spec.size}}, {components: [proxy], mapping: {replicasPath: .spec.proxy.replicaCount, defaultReplicas: 7}}]"
	)
	for _, tc := range []struct {
		mapping, spec, args, more string
		code                      int
		want                      string
	}{
		{mapping: parts, args: "--component proxy", want: "1 (the count is absent"},
		{mapping: parts + `components: '["proxy"]'`, args: "--component proxi", code: 2, want: `no component "proxi"; it has: proxy`},
		{mapping: parts, code: 2, want: "name one with --component"},
		{mapping: parts, more: definition, code: 2, want: "name one with --component"},
		{spec: variants, args: "--component proxy -o yaml", want: "spec:\n  replicas: 7"},
		{spec: variants, args: "--component main -o yaml", want: "spec:\n  replicas: 3"},
		{spec: variants, args: "--component mian", code: 2, want: "it has: main, proxy"},
		{spec: variants, code: 2, want: "it has: main, proxy"},
		{mapping: size, spec: "variants: [{components: [x], mapping: {replicasPath: size}}]", code: 2, want: "spec.variants[0].mapping.replicasPath"},
		{mapping: size + "effectiveReplicas: replicas + 2", args: "-o yaml", want: "spec:\n  replicas: 5"},
		{mapping: "replicasPath: .spec.handedOver, effectiveReplicas: 'replicas < 0 ? optional.none() : optional.of(replicas)'", args: "-o yaml", want: "spec: {}"},
		{mapping: "replicasPath: .spec.handedOver, statusReplicas: 2, effectiveReplicas: 'replicas < 0 ? optional.none() : optional.of(replicas)'", args: "--replicas 2", want: "no count -> 2"},
		{mapping: size + "podsPerReplica: self.spec.hosts", want: "divided by 4"},
		{mapping: size + "podsPerReplica: 4", args: "--unit Pods -o yaml", want: "spec:\n  replicas: 12"},
		{mapping: size + "podsPerReplica: 4", args: "--unit Pods --replicas 17", want: ".spec.size: 3 -> 5"},
		{mapping: size + "podsPerReplica: 4", args: "--unit Pods --replicas 10", want: "changes nothing"},
		{mapping: size, args: "--unit pod", code: 2, want: "Replicas or Pods"},
		{mapping: size + "allowedReplicas: replicas % 2 == 1", args: "--replicas 4", code: 1, want: "the nearest are 3 and 5\nAn autoscaler's is clamped to 5"},
		{mapping: size + "scaleDown: Deny", args: "--replicas 2", code: 1, want: "scaleDown is Deny"},
		{mapping: size + "safeToScaleDown: self.spec.hosts == 4", args: "--replicas 2", want: ".spec.size: 3 -> 2"},
		{mapping: size + "safeToScaleDown: self.spec.hosts == 4", args: "-o yaml", want: "scaleDown: Allow"},
		{mapping: size + "safeToScaleDown: self.spec.hosts == 1", args: "--replicas 2", code: 1, want: "scaleDown is Deny"},
		{mapping: size + "alsoSet: [{path: .spec.maxSize, value: replicas}]", args: "--replicas 5", more: definition, want: "changes 2 fields at once"},

		{mapping: size, more: definition, want: "its schema has the fields"},
		{mapping: "replicasPath: .spec.config.a.b, defaultReplicas: 1", more: definition, want: "its schema has the fields"},
		{mapping: "replicasPath: .spec.groups.any.size, defaultReplicas: 1", more: definition, want: "its schema has the fields"},
		{mapping: parts, args: "--component proxi", more: definition, code: 2, want: `.spec has no field "proxi"; the nearest are: proxy,`},
		{mapping: "replicasPath: .spec.proxy.replicas, defaultReplicas: 1", more: definition, code: 2, want: `.spec.proxy has no field "replicas"; the nearest are: replicaCount, auth`},
		{mapping: `replicasPath: '.spec.pools[?(@.nam=="a")].size'`, more: definition, code: 2, want: `.spec.pools[] has no field "nam"; the nearest are: name`},
		{mapping: "replicasPath: .spec.pools.size", more: definition, code: 2, want: ".spec.pools is a list"},
		{mapping: "replicasPath: '.spec.proxy[0].size'", more: definition, code: 2, want: "not a list"},
		{mapping: "replicasPath: .spec.image, defaultReplicas: 1", more: definition, code: 2, want: ".spec.image is of type string"},
		{mapping: size + "alsoSet: [{path: .spec.maxSise, value: 1}]", more: definition, code: 2, want: "the nearest are: maxSize"},
		{mapping: size, more: strings.Replace(definition, "name: v1", "name: v2", 1), code: 2, want: "no schema for version v1"},
	} {
		profile := `{kind: ScaleProfile, metadata: {name: cache}, spec: {group: example.com, kind: Cache, mapping: {selector: '"app=c"', ` + tc.mapping + "}, " + tc.spec + "}}"
		code, stdout, stderr := run(t, cache+profile+tc.more, strings.Fields("try -f - "+tc.args)...)
		if code != tc.code || !strings.Contains(stdout+stderr, tc.want) {
			t.Errorf("%s%s, %s: want exit code %d and %q, got %d:\n%s%s", tc.mapping, tc.spec, tc.args, tc.code, tc.want, code, stdout, stderr)
		}
	}
}

func TestTryTakesAnObjectAsItsAuthorsWriteItAndTellsTheProfilesCaveats(t *testing.T) {
	const milvus = "{apiVersion: milvus.io/v1beta1, kind: Milvus, metadata: {name: a}}"
	for _, tc := range []struct {
		object, args string
		code         int
		want         string
	}{
		{milvus, "", 0, "standalone, its only one"},
		{milvus, "--replicas 2", 1, "cannot be scaled out"},
		{milvus, "--component proxy", 2, "set its mode to cluster"},
		{"{apiVersion: opensearch.opster.io/v1, kind: OpenSearchCluster, metadata: {name: a}, spec: {nodePools: [{component: x, replicas: 3}, {component: front, replicas: 2}]}}",
			"--component front", 0, "opster.io/opensearch-cluster=a,opster.io/opensearch-nodepool=front"},
		{"{apiVersion: workloads.x-k8s.io/v1alpha2, kind: RoleBasedGroup, metadata: {name: a}, spec: {roles: [{name: r}]}}", "--component r -o json", 0, "v0.7"},
	} {
		code, stdout, stderr := run(t, tc.object, strings.Fields("try -f - "+tc.args)...)
		if code != tc.code || !strings.Contains(stdout+stderr, tc.want) {
			t.Errorf("%s, %s: want exit code %d and %q, got %d:\n%s%s", tc.object, tc.args, tc.code, tc.want, code, stdout, stderr)
		}
	}
}
