apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: dynamo-component
  annotations:
    scalebridge.dev/resource: dynamographdeployments
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: types at ai-dynamo/dynamo@006b6e1, no CRD
    kubernetes.io/description: The component of a DynamoGraphDeployment of v1beta1, unless it has a scalingAdapter.
spec:
  group: nvidia.com
  kind: DynamoGraphDeployment
  mapping:
    # An adapter owns the count, and has a Scale of its own.
    components: self.spec.components.filter(c, !has(c.scalingAdapter)).map(c, c.name)
    replicasPath: .spec.components[?(@.name=="$(component)")].replicas
    defaultReplicas: "1"
    allowedReplicas: replicas == 0 || replicas >= self.spec.components.filter(c, c.name == component)[0].?minAvailable.orValue(1)
    podsPerReplica: self.spec.components.filter(c, c.name == component)[0].?multinode.?nodeCount.orValue(1)
    selector: '{"nvidia.com/dynamo-graph-deployment-name": self.metadata.name, "nvidia.com/dynamo-component": component}'
    # Only workers have the first.
    revisionLabels: [nvidia.com/dynamo-worker-hash, pod-template-hash]
