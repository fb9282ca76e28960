apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: ray-worker-group
  annotations:
    scalebridge.dev/resource: rayclusters
    kubernetes.io/description: The worker group of a RayCluster whose groupName is the component.
spec:
  group: ray.io
  kind: RayCluster
  mapping:
    replicasPath: .spec.workerGroupSpecs[?(@.groupName=="$(component)")].replicas
    defaultReplicas: "0"
    selector: '{"ray.io/cluster": self.metadata.name, "ray.io/node-type": "worker", "ray.io/group": component}'
    # The operator would accept a count beyond these, and silently run another.
    minReplicas: self.spec.workerGroupSpecs.filter(g, g.groupName == component)[?0].?minReplicas
    maxReplicas: self.spec.workerGroupSpecs.filter(g, g.groupName == component)[?0].?maxReplicas
