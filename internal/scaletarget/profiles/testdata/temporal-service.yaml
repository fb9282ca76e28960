object:
  apiVersion: temporal.io/v1beta1
  kind: TemporalCluster
  metadata: {name: flows}
  spec:
    numHistoryShards: 512
    persistence: {defaultStore: {}, visibilityStore: {}}
    services:
      frontend: {replicas: 3}
      internalFrontend: {enabled: true, replicas: 2}
pods:
- {count: 3, labels: {app.kubernetes.io/name: flows, app.kubernetes.io/part-of: temporal, app.kubernetes.io/component: frontend}}
- {count: 2, labels: {app.kubernetes.io/name: flows, app.kubernetes.io/part-of: temporal, app.kubernetes.io/component: internal-frontend}}
- {count: 1, labels: {app.kubernetes.io/name: flows, app.kubernetes.io/part-of: temporal, app.kubernetes.io/component: history}}
- {count: 1, labels: {app.kubernetes.io/name: flows, app.kubernetes.io/part-of: temporal, app.kubernetes.io/component: matching}}
- {count: 1, labels: {app.kubernetes.io/name: flows, app.kubernetes.io/part-of: temporal, app.kubernetes.io/component: worker}}
cases:
- {component: frontend, replicas: 3, statusReplicas: 3, min: 1, selector: "app.kubernetes.io/component=frontend,app.kubernetes.io/name=flows,app.kubernetes.io/part-of=temporal"}
- {component: internalFrontend, replicas: 2, statusReplicas: 2, min: 1, selector: "app.kubernetes.io/component=internal-frontend,app.kubernetes.io/name=flows,app.kubernetes.io/part-of=temporal"}
- {component: worker, replicas: 1, statusReplicas: 1, min: 1, selector: "app.kubernetes.io/component=worker,app.kubernetes.io/name=flows,app.kubernetes.io/part-of=temporal"}
- {component: internalFrontend, set: {/spec/services/internalFrontend/enabled: false}, error: matching}
