object:
  apiVersion: opensearch.org/v1
  kind: OpenSearchCluster
  metadata: {name: logs}
  spec:
    general: {serviceName: logs}
    nodePools:
    - {component: masters, replicas: 3, roles: [cluster_manager, data]}
    - {component: ingest, replicas: 2, roles: [ingest]}
pods:
- {count: 3, labels: {opensearch.org/opensearch-cluster: logs, opensearch.org/opensearch-nodepool: masters}}
- {count: 2, labels: {opensearch.org/opensearch-cluster: logs, opensearch.org/opensearch-nodepool: ingest}}
cases:
- {component: ingest, replicas: 2, statusReplicas: 2, selector: "opensearch.org/opensearch-cluster=logs,opensearch.org/opensearch-nodepool=ingest"}
