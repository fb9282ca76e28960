object:
  apiVersion: compute.functionmesh.io/v1alpha1
  kind: Function
  metadata: {name: orders}
  spec: {replicas: 3}
pods:
- {count: 2, labels: {compute.functionmesh.io/component: function, compute.functionmesh.io/name: orders}}
- {count: 1, labels: {compute.functionmesh.io/component: sink, compute.functionmesh.io/name: orders}}
cases:
- {replicas: 3, statusReplicas: 2, min: 1, selector: &pods "compute.functionmesh.io/component=function,compute.functionmesh.io/name=orders"}
- {set: {/spec: {}}, replicas: 1, statusReplicas: 2, min: 1, selector: *pods}
- {set: {/spec: {minReplicas: 2, maxReplicas: 5}}, replicas: 2, statusReplicas: 2, min: 2, max: 5, selector: *pods}
