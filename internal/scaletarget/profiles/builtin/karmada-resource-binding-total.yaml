apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: karmada-resource-binding-total
  annotations:
    scalebridge.dev/resource: resourcebindings
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at karmada-io/karmada@f8fdd02
    kubernetes.io/description: The sum of the counts that the scheduled member clusters report to Karmada. Read-only.
spec:
  group: work.karmada.io
  kind: ResourceBinding
  mapping:
    # A report without replicas is also that of a workload which is new, or between the two halves of
    # a Recreate rollout. It is 0 only if the cluster has observed the workload and lacks no pod. A
    # StatefulSet's report has no observedGeneration, so its health stands in.
    #
    # Only the clusters in spec.clusters count, and each that has a share must have reported. Without
    # any, replicas that fit nowhere are unknown: a template that was set to 0 would never come back.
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
        clusters.exists(c, c.?replicas.orValue(0) > 0)
          ? clusters.map(c, c.?replicas.orValue(0) > 0 ? known["report from " + c.name] : known[?"report from " + c.name].orValue(0)).sum()
        : size(clusters) > 0 ? clusters.map(c, known["report from " + c.name]).sum()
        : self.?spec.?replicas.orValue(0) == 0 && self.?status.?schedulerObservedGeneration.hasValue() ? 0
        : self.?spec.?replicas.orValue(0) == 0 && size(known) > 0
          ? self.status.aggregatedStatus.map(entry, known["report from " + entry.clusterName]).sum()
        : known["report from a scheduled cluster"]
      ).value())
    statusReplicas: *reported
    # The pods are in the member clusters. This selects none of the pods here.
    selector: '{"scalebridge.dev/member-cluster": "all"}'
