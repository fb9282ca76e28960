object:
  apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata: {name: web-deployment}
  spec:
    resource: {apiVersion: apps/v1, kind: Deployment, name: web}
    replicas: 2
    clusters: [{name: east, replicas: 1}, {name: west, replicas: 1}]
  status:
    schedulerObservedGeneration: 2
    aggregatedStatus:
    - {clusterName: east, applied: true, health: Healthy, status: {generation: 2, observedGeneration: 2, replicas: 4}}
    - {clusterName: west, applied: true, health: Healthy, status: {generation: 2, observedGeneration: 2, replicas: 3}}
cases:
- {replicas: 7, statusReplicas: 7, selector: &none scalebridge.dev/member-cluster=all}
- {set: {/status/aggregatedStatus/1/status: {generation: 1}}, error: "no such key: report from west"}
- {set: {/status/aggregatedStatus: null}, error: report from east}
# The replicas of east move to west.
- {set: {/spec/clusters: [{name: west, replicas: 7}], /status/aggregatedStatus/1/status/replicas: 7}, replicas: 7, statusReplicas: 7, selector: *none}
# A cluster joins, with a share or without.
- {set: {/spec/clusters: [{name: east, replicas: 1}, {name: north, replicas: 1}]}, error: report from north}
- {set: {/spec/clusters: [{name: east, replicas: 2}, {name: north}]}, replicas: 4, statusReplicas: 4, selector: *none}
# A kind that Karmada cannot divide has no shares.
- {set: {/spec/replicas: null, /spec/clusters: [{name: east}, {name: north}]}, error: report from north}
# The template is at 0, fits nowhere, or has not been scheduled.
- {set: {/spec/replicas: null, /spec/clusters: null}, replicas: 0, statusReplicas: 0, selector: *none}
- {set: {/spec/clusters: null}, error: a scheduled cluster}
- {set: {/spec/clusters: null, /status: null}, error: a scheduled cluster}
- {set: {/spec/replicas: null, /spec/clusters: null, /status: null}, error: a scheduled cluster}
- {set: {/spec/replicas: null, /spec/clusters: null, /status/schedulerObservedGeneration: null}, replicas: 7, statusReplicas: 7, selector: *none}
