object:
  apiVersion: nvidia.com/v1beta1
  kind: DynamoGraphDeployment
  metadata: {name: chat}
  spec:
    components:
    - {name: frontend, type: frontend, replicas: 2}
    - {name: decode, type: decode, replicas: 3, minAvailable: 3, multinode: {nodeCount: 2}}
pods:
- {count: 2, labels: {nvidia.com/dynamo-graph-deployment-name: chat, nvidia.com/dynamo-component: frontend}}
- {count: 6, labels: {nvidia.com/dynamo-graph-deployment-name: chat, nvidia.com/dynamo-component: decode, nvidia.com/dynamo-worker-hash: 5d8f}}
cases:
- {component: frontend, replicas: 2, statusReplicas: 2, selector: "nvidia.com/dynamo-component=frontend,nvidia.com/dynamo-graph-deployment-name=chat"}
- {component: decode, replicas: 3, statusReplicas: 3, podsPerReplica: 2, allowed: [0, 3, 4], refused: [1, 2], selector: "nvidia.com/dynamo-component=decode,nvidia.com/dynamo-graph-deployment-name=chat"}
- {component: decode, set: {/spec/components/1/scalingAdapter: {}}, error: frontend}
