apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: karmada-resource-binding
  annotations:
    scalebridge.dev/resource: resourcebindings
    scalebridge.dev/tested-on: source and CRD at karmada-io/karmada@f8fdd02
    kubernetes.io/description: The count that the member cluster named by the component reports to Karmada. Read-only.
spec:
  group: work.karmada.io
  kind: ResourceBinding
  mapping:
    # A binding does not name the clusters that it has left out, so once it is scheduled any name is a cluster's.
    components: |-
      component != "" && (has(self.spec) && has(self.spec.clusters) || self.?status.?schedulerObservedGeneration.hasValue())
        ? [component]
        : self.?status.?aggregatedStatus.orValue([]).map(entry, entry.clusterName)
    # The rules are those of karmada-resource-binding-total, for one cluster.
    replicasExpression: &reported |-
      optional.of(self.?spec.?clusters.orValue([])).optMap(clusters,
      optional.of(self.?status.?aggregatedStatus.orValue([]).transformMapEntry(i, entry,
        has(entry.status) && entry.status != null && (
          entry.status.?replicas.orValue(0) > 0
          || entry.?health.orValue("") != "Unhealthy" && entry.status.?unavailableReplicas.orValue(0) == 0 && (
            entry.status.?observedGeneration.orValue(0) >= entry.status.?generation.orValue(1)
            || has(entry.status.replicas) && entry.?health.orValue("") == "Healthy"
            || size(entry.status) == 0 && size(clusters) == 0)),
        {"report from " + entry.clusterName: entry.status.?replicas.orValue(0)}
      )).optMap(known,
        size(clusters) == 0
          ? (self.?status.?schedulerObservedGeneration.hasValue() && self.?spec.?replicas.orValue(0) == 0 ? 0 : known["report from " + component])
        : !clusters.exists(c, c.name == component) ? 0
        : clusters.exists(c, c.name == component && c.?replicas.orValue(0) == 0) && clusters.exists(c, c.?replicas.orValue(0) > 0)
          ? known[?"report from " + component].orValue(0)
        : known["report from " + component]
      ).value())
    statusReplicas: *reported
    # The pods are in the member cluster. This selects none of the pods here.
    selector: '{"scalebridge.dev/member-cluster": component}'
