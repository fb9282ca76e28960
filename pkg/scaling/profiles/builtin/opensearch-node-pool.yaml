apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: opensearch-node-pool
  annotations:
    scalebridge.dev/resource: opensearchclusters
    scalebridge.dev/tested-on: source and CRD at opensearch-project/opensearch-k8s-operator@ef6502a
    kubernetes.io/description: The node pool of an OpenSearchCluster that has the given component. Not for masters, nor for the group opensearch.opster.io.
spec:
  group: opensearch.org
  kind: OpenSearchCluster
  mapping:
    replicasPath: .spec.nodePools[?(@.component=="$(component)")].replicas
    selector: '{"opensearch.org/opensearch-cluster": self.metadata.name, "opensearch.org/opensearch-nodepool": component}'
