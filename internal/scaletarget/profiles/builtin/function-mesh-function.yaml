apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: function-mesh-function
  annotations:
    scalebridge.dev/resource: functions
    scalebridge.dev/tested-on: source and CRD at streamnative/function-mesh@c7e87ce
    kubernetes.io/description: A Function Mesh Function that no FunctionMesh owns, within its own minReplicas and maxReplicas.
spec:
  group: compute.functionmesh.io
  kind: Function
  mapping:
    replicasPath: .spec.replicas
    defaultReplicas: self.spec.?minReplicas.orValue(1)
    # status.replicas only repeats the desired count, so the pods are counted.
    selector: '{"compute.functionmesh.io/component": "function", "compute.functionmesh.io/name": self.metadata.name}'
    minReplicas: self.spec.?minReplicas.orValue(1)
    maxReplicas: self.spec.?maxReplicas
    # What a pod keeps on a volume of its own goes with it.
    scaleDown: Deny
    safeToScaleDown: size(self.spec.?volumeClaimTemplates.orValue([])) == 0
