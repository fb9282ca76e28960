apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: function-mesh-owned-source
  annotations:
    scalebridge.dev/resource: functionmeshes
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at streamnative/function-mesh@c7e87ce
    kubernetes.io/description: The source of a FunctionMesh whose name is the component. With maxReplicas set, the operator makes an HPA of its own.
spec:
  group: compute.functionmesh.io
  kind: FunctionMesh
  mapping:
    replicasPath: .spec.sources[?(@.name=="$(component)")].replicas
    defaultReplicas: &min self.spec.sources.filter(e, e.?name.orValue("") == component)[0].?minReplicas.orValue(1)
    selector: '{"compute.functionmesh.io/component": "source", "compute.functionmesh.io/name": self.metadata.name + "-" + component}'
    minReplicas: *min
    maxReplicas: self.spec.sources.filter(e, e.?name.orValue("") == component)[0].?maxReplicas
