object:
  apiVersion: tempo.grafana.com/v1alpha1
  kind: TempoStack
  metadata: {name: traces}
  spec:
    replicationFactor: 3
    storage:
      secret: {name: bucket, type: s3}
    template:
      querier: {replicas: 4}
      ingester: {replicas: 3}
      queryFrontend:
        component: {replicas: 2}
      gateway: {enabled: false}
pods:
- {count: 4, labels: {app.kubernetes.io/name: tempo, app.kubernetes.io/instance: traces, app.kubernetes.io/component: querier}}
- {count: 3, labels: {app.kubernetes.io/name: tempo, app.kubernetes.io/instance: traces, app.kubernetes.io/component: ingester}}
- {count: 2, labels: {app.kubernetes.io/name: tempo, app.kubernetes.io/instance: traces, app.kubernetes.io/component: query-frontend}}
- {count: 1, labels: {app.kubernetes.io/name: tempo, app.kubernetes.io/instance: traces, app.kubernetes.io/component: distributor}}
- {count: 1, labels: {app.kubernetes.io/name: tempo, app.kubernetes.io/instance: traces, app.kubernetes.io/component: compactor}}
cases:
- {component: querier, replicas: 4, statusReplicas: 4, selector: "app.kubernetes.io/component=querier,app.kubernetes.io/instance=traces,app.kubernetes.io/name=tempo"}
- {component: queryFrontend, replicas: 2, statusReplicas: 2, selector: "app.kubernetes.io/component=query-frontend,app.kubernetes.io/instance=traces,app.kubernetes.io/name=tempo"}
- {component: distributor, replicas: 1, statusReplicas: 1, selector: "app.kubernetes.io/component=distributor,app.kubernetes.io/instance=traces,app.kubernetes.io/name=tempo"}
- {component: ingester, replicas: 3, statusReplicas: 3, min: 2, selector: "app.kubernetes.io/component=ingester,app.kubernetes.io/instance=traces,app.kubernetes.io/name=tempo"}
- component: metricsGenerator
  set: {/spec/template/metricsGenerator: {enabled: true, component: {replicas: 2}}}
  replicas: 2
  selector: app.kubernetes.io/component=metrics-generator,app.kubernetes.io/instance=traces,app.kubernetes.io/name=tempo
- {component: gateway, error: "it has: compactor, distributor, ingester, querier, queryFrontend"}
- {component: querier, set: {/spec/managementState: Unmanaged}, error: "it has: none"}
