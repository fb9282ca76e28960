apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: function-mesh-owned-function
  annotations:
    scalebridge.dev/resource: functionmeshes
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at streamnative/function-mesh@c7e87ce
    kubernetes.io/description: The function of a FunctionMesh whose name is the component. With maxReplicas set, the operator makes an HPA of its own.
spec:
  group: compute.functionmesh.io
  kind: FunctionMesh
  mapping:
    replicasPath: .spec.functions[?(@.name=="$(component)")].replicas
    defaultReplicas: &min self.spec.functions.filter(e, e.?name.orValue("") == component)[0].?minReplicas.orValue(1)
    selector: '{"compute.functionmesh.io/component": "function", "compute.functionmesh.io/name": self.metadata.name + "-" + component}'
    minReplicas: *min
    maxReplicas: self.spec.functions.filter(e, e.?name.orValue("") == component)[0].?maxReplicas
    # What a pod keeps on a volume of its own goes with it.
    scaleDown: Deny
    safeToScaleDown: self.spec.functions.exists(e, e.?name.orValue("") == component && size(e.?volumeClaimTemplates.orValue([])) == 0)
