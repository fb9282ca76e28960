object:
  apiVersion: trino.stackable.tech/v1alpha1
  kind: TrinoCluster
  metadata: {name: lake}
  spec:
    image: {productVersion: "477"}
    clusterConfig:
      catalogLabelSelector: {}
    coordinators:
      roleGroups:
        default: {replicas: 1}
    workers:
      roleGroups:
        default: {replicas: 3}
pods:
- {count: 3, labels: {app.kubernetes.io/name: trino, app.kubernetes.io/instance: lake, app.kubernetes.io/component: worker, app.kubernetes.io/role-group: default}}
- {count: 1, labels: {app.kubernetes.io/name: trino, app.kubernetes.io/instance: lake, app.kubernetes.io/component: coordinator, app.kubernetes.io/role-group: default}}
cases:
- {component: default, replicas: 3, statusReplicas: 3, selector: "app.kubernetes.io/component=worker,app.kubernetes.io/instance=lake,app.kubernetes.io/name=trino,app.kubernetes.io/role-group=default"}
- {component: default, set: {/spec/workers/roleGroups/default: {}}, replicas: 3, statusReplicas: 3, selector: "app.kubernetes.io/component=worker,app.kubernetes.io/instance=lake,app.kubernetes.io/name=trino,app.kubernetes.io/role-group=default"}
- {component: default, set: {/spec/clusterOperation: {stopped: true}}, replicas: 0, statusReplicas: 3, selector: "app.kubernetes.io/component=worker,app.kubernetes.io/instance=lake,app.kubernetes.io/name=trino,app.kubernetes.io/role-group=default"}
- {component: spot, error: "it has: default"}
