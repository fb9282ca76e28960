object:
  apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata: {name: web-deployment}
  spec:
    resource: {apiVersion: apps/v1, kind: Deployment, name: web}
  status:
    aggregatedStatus:
    - {clusterName: east, status: {replicas: 3}}
    - {clusterName: west, status: {}}
    - {clusterName: new}
cases:
# A binding that no scheduler has seen has only its reports.
- {component: east, replicas: 3, statusReplicas: 3, selector: scalebridge.dev/member-cluster=east}
- {component: west, replicas: 0, statusReplicas: 0, selector: scalebridge.dev/member-cluster=west}
- {component: new, error: "no such key: report from new"}
- {component: north, error: "east, new, west"}
- {component: "", set: {/spec/clusters: [{name: east, replicas: 3}]}, error: needs a component}
# Not observed yet.
- {component: west, set: {/spec/clusters: [{name: west, replicas: 4}]}, error: report from west}
- {component: west, set: {/spec/clusters: [{name: west, replicas: 4}], /status/aggregatedStatus/1/status: {generation: 1}}, error: report from west}
- {component: north, set: {/spec/clusters: [{name: north, replicas: 4}]}, error: report from north}
# The replicas have moved away, whether or not the last report is still there.
- {component: east, set: {/spec/clusters: [{name: west, replicas: 7}]}, replicas: 0, statusReplicas: 0, selector: scalebridge.dev/member-cluster=east}
- {component: north, set: {/spec/clusters: [{name: west, replicas: 7}]}, replicas: 0, statusReplicas: 0, selector: scalebridge.dev/member-cluster=north}
# A cluster with no share has none, unless it has kept its own count.
- {component: new, set: {/spec/clusters: [{name: new}, {name: west, replicas: 7}]}, replicas: 0, statusReplicas: 0, selector: scalebridge.dev/member-cluster=new}
- {component: east, set: {/spec/clusters: [{name: east}, {name: west, replicas: 7}]}, replicas: 3, statusReplicas: 3, selector: scalebridge.dev/member-cluster=east}
# The template is at 0, or fits nowhere.
- {component: east, set: {/status/schedulerObservedGeneration: 2}, replicas: 0, statusReplicas: 0, selector: scalebridge.dev/member-cluster=east}
- {component: north, set: {/status/schedulerObservedGeneration: 2, /spec/replicas: 7}, error: report from north}
