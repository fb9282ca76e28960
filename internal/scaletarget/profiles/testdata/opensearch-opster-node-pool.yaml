object:
  apiVersion: opensearch.opster.io/v1
  kind: OpenSearchCluster
  metadata: {name: logs}
  spec:
    general: {serviceName: logs}
    nodePools:
    - {component: masters, replicas: 3, roles: [cluster_manager, data]}
    - {component: ingest, replicas: 2, roles: [ingest]}
pods:
- {count: 3, labels: {opster.io/opensearch-cluster: logs, opster.io/opensearch-nodepool: masters}}
- {count: 2, labels: {opster.io/opensearch-cluster: logs, opster.io/opensearch-nodepool: ingest}}
cases:
- {component: ingest, replicas: 2, statusReplicas: 2, selector: "opster.io/opensearch-cluster=logs,opster.io/opensearch-nodepool=ingest"}
