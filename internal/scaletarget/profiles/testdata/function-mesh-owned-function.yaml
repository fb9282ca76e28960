object:
  apiVersion: compute.functionmesh.io/v1alpha1
  kind: FunctionMesh
  metadata: {name: orders}
  spec:
    functions:
    - {name: first, replicas: 3, minReplicas: 1}
    - {name: second, minReplicas: 2, maxReplicas: 5}
    sinks:
    - {name: third, replicas: 1}
pods:
- {count: 3, labels: {compute.functionmesh.io/component: function, compute.functionmesh.io/name: orders-first}}
- {count: 2, labels: {compute.functionmesh.io/component: function, compute.functionmesh.io/name: orders-second}}
- {count: 1, labels: {compute.functionmesh.io/component: sink, compute.functionmesh.io/name: orders-third}}
cases:
- {component: first, replicas: 3, statusReplicas: 3, min: 1, selector: "compute.functionmesh.io/component=function,compute.functionmesh.io/name=orders-first"}
- {component: second, replicas: 2, statusReplicas: 2, min: 2, max: 5, selector: "compute.functionmesh.io/component=function,compute.functionmesh.io/name=orders-second"}
- {component: third, error: "first, second"}
