apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: elasticsearch-node-set
  annotations:
    scalebridge.dev/resource: elasticsearches
    kubernetes.io/description: The node set of an Elasticsearch whose name is the component.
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
