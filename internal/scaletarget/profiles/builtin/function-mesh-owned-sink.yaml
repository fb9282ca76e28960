apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: function-mesh-owned-sink
  annotations:
    scalebridge.dev/resource: functionmeshes
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at streamnative/function-mesh@c7e87ce
    kubernetes.io/description: The sink of a FunctionMesh whose name is the component. With maxReplicas set, the operator makes an HPA of its own.
spec:
  group: compute.functionmesh.io
  kind: FunctionMesh
  mapping:
    replicasPath: .spec.sinks[?(@.name=="$(component)")].replicas
    defaultReplicas: &min self.spec.sinks.filter(e, e.?name.orValue("") == component)[0].?minReplicas.orValue(1)
    selector: '{"compute.functionmesh.io/component": "sink", "compute.functionmesh.io/name": self.metadata.name + "-" + component}'
    minReplicas: *min
    maxReplicas: self.spec.sinks.filter(e, e.?name.orValue("") == component)[0].?maxReplicas
