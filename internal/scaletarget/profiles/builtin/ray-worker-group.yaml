apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: ray-worker-group
  annotations:
    scalebridge.dev/resource: rayclusters
    scalebridge.dev/tested-on: source and CRD at ray-project/kuberay@feeaf72
    kubernetes.io/description: The worker group of a RayCluster whose groupName is the component. With enableInTreeAutoscaling, a decrease deletes no pods.
spec:
  group: ray.io
  kind: RayCluster
  mapping:
    replicasPath: .spec.workerGroupSpecs[?(@.groupName=="$(component)")].replicas
    defaultReplicas: "0"
    effectiveReplicas: |-
      self.spec.workerGroupSpecs.filter(g, g.groupName == component).map(g,
        self.spec.?suspend.orValue(false) || g.?suspend.orValue(false) ? 0 :
        replicas < g.?minReplicas.orValue(0) ? g.?minReplicas.orValue(0) :
        replicas > g.?maxReplicas.orValue(replicas) ? g.maxReplicas : replicas
      )[0]
    podsPerReplica: '[self.spec.workerGroupSpecs.filter(g, g.groupName == component)[0].?numOfHosts.orValue(1), 1].max()'
    selector: '{"ray.io/cluster": self.metadata.name, "ray.io/node-type": "worker", "ray.io/group": component}'
    # The operator would accept a count beyond these, and silently run another.
    minReplicas: self.spec.workerGroupSpecs.filter(g, g.groupName == component)[?0].?minReplicas
    maxReplicas: self.spec.workerGroupSpecs.filter(g, g.groupName == component)[?0].?maxReplicas
