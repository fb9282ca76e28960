object:
  apiVersion: elasticsearch.k8s.elastic.co/v1
  kind: Elasticsearch
  metadata: {name: logs}
  spec:
    version: 8.15.0
    nodeSets: [{name: master, count: 3}, {name: ingest, count: 2}]
pods:
- {count: 3, labels: {common.k8s.elastic.co/type: elasticsearch, elasticsearch.k8s.elastic.co/cluster-name: logs, elasticsearch.k8s.elastic.co/statefulset-name: logs-es-master}}
- {count: 2, labels: {common.k8s.elastic.co/type: elasticsearch, elasticsearch.k8s.elastic.co/cluster-name: logs, elasticsearch.k8s.elastic.co/statefulset-name: logs-es-ingest}}
cases:
- component: ingest
  replicas: 2
  statusReplicas: 2
  selector: common.k8s.elastic.co/type=elasticsearch,elasticsearch.k8s.elastic.co/cluster-name=logs,elasticsearch.k8s.elastic.co/statefulset-name=logs-es-ingest
