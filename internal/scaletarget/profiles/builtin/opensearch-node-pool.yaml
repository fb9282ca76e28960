apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: opensearch-node-pool
  annotations:
    scalebridge.dev/resource: opensearchclusters
    scalebridge.dev/tested-on: source and CRD at opensearch-project/opensearch-k8s-operator@ef6502a
    kubernetes.io/description: The node pool of an OpenSearchCluster that has the given component. Not for masters.
spec:
  group: opensearch.org
  kind: OpenSearchCluster
  mapping:
    replicasPath: .spec.nodePools[?(@.component=="$(component)")].replicas
    selector: '{"opensearch.org/opensearch-cluster": self.metadata.name, "opensearch.org/opensearch-nodepool": component}'
    # Data nodes take their shards with them unless the operator has drained them, and cluster managers are a quorum.
    scaleDown: Deny
    # A pool with an empty list of roles only coordinates. Its env comes last, and could give it others.
    safeToScaleDown: |-
      self.spec.nodePools.exists(p, p.component == component && has(p.roles) &&
        p.roles.all(r, r in ["ingest", "ml", "remote_cluster_client", "transform"]) &&
        !p.?env.orValue([]).exists(e, e.name == "node.roles"))
