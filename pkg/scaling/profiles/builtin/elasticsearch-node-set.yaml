apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: elasticsearch-node-set
  annotations:
    scalebridge.dev/resource: elasticsearches
    scalebridge.dev/tested-on: source at elastic/cloud-on-k8s@7b93383, no CRD
    kubernetes.io/description: The node set of an Elasticsearch whose name is the component. Not for masters, nor beside an ElasticsearchAutoscaler.
spec:
  group: elasticsearch.k8s.elastic.co
  kind: Elasticsearch
  mapping:
    replicasPath: .spec.nodeSets[?(@.name=="$(component)")].count
    defaultReplicas: "0"
    selector: |-
      {
        "common.k8s.elastic.co/type": "elasticsearch",
        "elasticsearch.k8s.elastic.co/cluster-name": self.metadata.name,
        "elasticsearch.k8s.elastic.co/statefulset-name": self.metadata.name + "-es-" + component
      }
