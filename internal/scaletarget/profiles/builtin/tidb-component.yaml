apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: tidb-component
  annotations:
    scalebridge.dev/resource: tidbclusters
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The tidb, tikv or tiflash of a TidbCluster.
    scalebridge.dev/tested-on: source and CRD at pingcap/tidb-operator@v1.6.3
spec:
  group: pingcap.com
  kind: TidbCluster
  mapping:
    components: '["tidb", "tiflash", "tikv"].filter(c, c in self.spec)'
    replicasPath: .spec.$(component).replicas
    statusReplicas: self.?status[?component].?statefulSet.?replicas
    # The operator prefers the cluster's own instance label, which Helm sets, to its name.
    selector: |-
      {
        "app.kubernetes.io/name": "tidb-cluster",
        "app.kubernetes.io/instance": self.metadata.?labels[?"app.kubernetes.io/instance"].orValue(self.metadata.name),
        "app.kubernetes.io/component": component
      }
    # TiKV and TiFlash hold the regions.
    scaleDown: Deny
  variants:
  - components: [tidb]
    mapping:
      scaleDown: Allow
