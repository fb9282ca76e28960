apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: karmada-resource-binding
  annotations:
    scalebridge.dev/resource: resourcebindings
    scalebridge.dev/tested-on: source, no CRD
    kubernetes.io/description: The count that the member cluster named by the component reports to Karmada. Read-only.
spec:
  group: work.karmada.io
  kind: ResourceBinding
  mapping:
    components: self.?status.?aggregatedStatus.orValue([]).map(entry, entry.clusterName)
    # A cluster that has not reported yet is unknown. One that reports no replicas has none.
    replicasExpression: &reported |-
      self.status.aggregatedStatus.transformMapEntry(i, entry,
        has(entry.status) && entry.status != null,
        {entry.clusterName: entry.status}
      )[component].?replicas.orValue(0)
    statusReplicas: *reported
    # The pods are in the member cluster. This selects none of the pods here.
    selector: '{"scalebridge.dev/member-cluster": component}'
