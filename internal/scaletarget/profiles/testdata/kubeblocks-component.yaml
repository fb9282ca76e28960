object:
  apiVersion: apps.kubeblocks.io/v1
  kind: Cluster
  metadata: {name: cache}
  spec:
    clusterDef: redis
    topology: replication
    terminationPolicy: Delete
    componentSpecs:
    - {name: redis, replicas: 2}
    - {name: redis-sentinel, replicas: 3}
pods:
- {count: 2, labels: {app.kubernetes.io/instance: cache, app.kubernetes.io/managed-by: kubeblocks, apps.kubeblocks.io/component-name: redis}}
- {count: 3, labels: {app.kubernetes.io/instance: cache, app.kubernetes.io/managed-by: kubeblocks, apps.kubeblocks.io/component-name: redis-sentinel}}
cases:
- {component: redis, replicas: 2, statusReplicas: 2, selector: "app.kubernetes.io/instance=cache,app.kubernetes.io/managed-by=kubeblocks,apps.kubeblocks.io/component-name=redis"}
- {component: proxy, error: "it has: redis, redis-sentinel"}
