apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: opensearch-node-pool
  annotations:
    scalebridge.dev/resource: opensearchclusters
    kubernetes.io/description: The node pool of an OpenSearchCluster that has the given component.
spec:
  group: opensearch.org
  kind: OpenSearchCluster
  mapping:
    replicasPath: .spec.nodePools[?(@.component=="$(component)")].replicas
    selector: '{"opensearch.org/opensearch-cluster": self.metadata.name, "opensearch.org/opensearch-nodepool": component}'
