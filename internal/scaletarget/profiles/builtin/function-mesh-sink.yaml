apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: function-mesh-sink
  annotations:
    scalebridge.dev/resource: sinks
    scalebridge.dev/tested-on: source and CRD at streamnative/function-mesh@c7e87ce
    kubernetes.io/description: A Function Mesh Sink that no FunctionMesh owns, within its own minReplicas and maxReplicas.
spec:
  group: compute.functionmesh.io
  kind: Sink
  mapping:
    replicasPath: .spec.replicas
    defaultReplicas: self.spec.?minReplicas.orValue(1)
    # status.replicas only repeats the desired count, so the pods are counted.
    selector: '{"compute.functionmesh.io/component": "sink", "compute.functionmesh.io/name": self.metadata.name}'
    minReplicas: self.spec.?minReplicas.orValue(1)
    maxReplicas: self.spec.?maxReplicas
