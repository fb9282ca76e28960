apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: clickhouse-replicas
  annotations:
    scalebridge.dev/resource: clickhouseinstallations
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The replicas of each shard in a ClickHouseInstallation's cluster whose name is the component.
    scalebridge.dev/tested-on: source and CRD at Altinity/clickhouse-operator@50e8d04
spec:
  group: clickhouse.altinity.com
  kind: ClickHouseInstallation
  mapping:
    # A layout that lists its shards or replicas can override the counts.
    components: |-
      self.spec.configuration.clusters.filter(c,
        size(c.?layout.?shards.orValue([])) + size(c.?layout.?replicas.orValue([])) == 0
      ).map(c, c.name)
    replicasPath: .spec.configuration.clusters[?(@.name=="$(component)")].layout.replicasCount
    defaultReplicas: 1
    effectiveReplicas: 'replicas > 0 ? replicas : 1'
    minReplicas: 1
    podsPerReplica: self.spec.configuration.clusters.filter(c, c.name == component)[0].?layout.?shardsCount
    selector: '{"clickhouse.altinity.com/chi": self.metadata.name, "clickhouse.altinity.com/cluster": component}'
    # Each pod has a StatefulSet of its own, so the default labels would show a rollout that never ends.
    # All pods share this one, so the guard sees none.
    revisionLabels: [clickhouse.altinity.com/cluster]
    scaleDown: Deny
