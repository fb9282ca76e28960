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
    # The operator deletes the volumes of the nodes that go, replica shards may have no node left, and masters are a quorum.
    scaleDown: Deny
    # A node set that lists no roles has them all, and one with an empty list only coordinates.
    safeToScaleDown: |-
      self.spec.nodeSets.exists(s, s.name == component &&
        s.?config[?"node.roles"].or(s.?config.?node.?roles).orValue(["data"])
          .all(r, r in ["ingest", "ml", "remote_cluster_client", "transform"]))
