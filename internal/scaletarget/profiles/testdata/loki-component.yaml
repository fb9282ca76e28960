object:
  apiVersion: loki.grafana.com/v1
  kind: LokiStack
  metadata: {name: logs}
  spec:
    size: 1x.small
    storageClassName: standard
    storage:
      secret: {name: bucket, type: s3}
    template:
      querier: {replicas: 4}
      queryFrontend: {replicas: 3}
pods:
- {count: 4, labels: {app.kubernetes.io/name: lokistack, app.kubernetes.io/instance: logs, app.kubernetes.io/component: querier}}
- {count: 3, labels: {app.kubernetes.io/name: lokistack, app.kubernetes.io/instance: logs, app.kubernetes.io/component: query-frontend}}
- {count: 2, labels: {app.kubernetes.io/name: lokistack, app.kubernetes.io/instance: logs, app.kubernetes.io/component: ingester}}
- {count: 2, labels: {app.kubernetes.io/name: lokistack, app.kubernetes.io/instance: logs, app.kubernetes.io/component: distributor}}
- {count: 2, labels: {app.kubernetes.io/name: lokistack, app.kubernetes.io/instance: logs, app.kubernetes.io/component: index-gateway}}
- {count: 1, labels: {app.kubernetes.io/name: lokistack, app.kubernetes.io/instance: logs, app.kubernetes.io/component: compactor}}
cases:
- {component: querier, replicas: 4, statusReplicas: 4, min: 1, selector: "app.kubernetes.io/component=querier,app.kubernetes.io/instance=logs,app.kubernetes.io/name=lokistack"}
- {component: queryFrontend, replicas: 3, statusReplicas: 3, min: 1, selector: "app.kubernetes.io/component=query-frontend,app.kubernetes.io/instance=logs,app.kubernetes.io/name=lokistack"}
- {component: ingester, replicas: 2, statusReplicas: 2, min: 1, selector: "app.kubernetes.io/component=ingester,app.kubernetes.io/instance=logs,app.kubernetes.io/name=lokistack"}
- {component: compactor, error: "it has: distributor, indexGateway, ingester, querier, queryFrontend"}
