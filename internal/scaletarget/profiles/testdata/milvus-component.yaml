object:
  apiVersion: milvus.io/v1beta1
  kind: Milvus
  metadata: {name: search}
  spec:
    mode: cluster
    components:
      proxy: {replicas: 2}
      queryNode: {replicas: 3}
      streamingNode: {replicas: 1}
  status: {status: Healthy}
pods:
- {count: 2, labels: {app.kubernetes.io/name: milvus, app.kubernetes.io/instance: search, app.kubernetes.io/component: proxy, app.kubernetes.io/managed-by: milvus-operator}}
- {count: 3, labels: {app.kubernetes.io/name: milvus, app.kubernetes.io/instance: search, app.kubernetes.io/component: querynode, app.kubernetes.io/managed-by: milvus-operator}}
- {count: 1, labels: {app.kubernetes.io/name: milvus, app.kubernetes.io/instance: search, app.kubernetes.io/component: datanode, app.kubernetes.io/managed-by: milvus-operator}}
- {count: 1, labels: {app.kubernetes.io/name: milvus, app.kubernetes.io/instance: search, app.kubernetes.io/component: streamingnode, app.kubernetes.io/managed-by: milvus-operator}}
- {count: 1, labels: {app.kubernetes.io/name: milvus, app.kubernetes.io/instance: search, app.kubernetes.io/component: mixcoord, app.kubernetes.io/managed-by: milvus-operator}}
cases:
- {component: proxy, replicas: 2, statusReplicas: 2, selector: "app.kubernetes.io/component=proxy,app.kubernetes.io/instance=search,app.kubernetes.io/name=milvus"}
- {component: queryNode, replicas: 3, statusReplicas: 3, selector: &query "app.kubernetes.io/component=querynode,app.kubernetes.io/instance=search,app.kubernetes.io/name=milvus"}
- {component: queryNode, set: {/spec/components/queryNode/replicas: -1}, replicas: 3, statusReplicas: 3, selector: *query}
- {component: dataNode, replicas: 1, statusReplicas: 1, selector: "app.kubernetes.io/component=datanode,app.kubernetes.io/instance=search,app.kubernetes.io/name=milvus"}
- {component: streamingNode, replicas: 1, statusReplicas: 1, selector: "app.kubernetes.io/component=streamingnode,app.kubernetes.io/instance=search,app.kubernetes.io/name=milvus"}
- {component: querynode, error: queryNode}
- {component: indexNode, error: streamingNode}
- {component: proxy, set: {/spec/components/proxy/groups: [{name: east, replicas: 2}]}, error: queryNode}
- {component: proxy, set: {/spec/mode: standalone}, error: "it has: standalone"}
- {component: standalone, error: queryNode}
- {component: standalone, set: {/spec/mode: null, /spec/components: null}, replicas: 1, max: 1, refused: [2], selector: &one "app.kubernetes.io/component=standalone,app.kubernetes.io/instance=search,app.kubernetes.io/name=milvus"}
- {component: standalone, set: {/spec/mode: standalone, /spec/components/standalone: {replicas: 2}}, replicas: 2, max: 2, selector: *one}
