apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: vmcluster-component
  annotations:
    scalebridge.dev/resource: vmclusters
    scalebridge.dev/tested-on: source and CRD at VictoriaMetrics/operator@d0d258c
    kubernetes.io/description: The vmselect, vminsert or vmstorage of a VMCluster. The count is ignored while the component has an hpa.
spec:
  group: operator.victoriametrics.com
  kind: VMCluster
  mapping:
    # A component that has no section is not deployed.
    components: '["vmselect", "vminsert", "vmstorage"].filter(c, c in self.spec)'
    replicasPath: .spec.$(component).replicaCount
    defaultReplicas: "1"
    selector: |-
      {
        "app.kubernetes.io/name": component,
        "app.kubernetes.io/instance": self.metadata.name,
        "app.kubernetes.io/component": "monitoring",
        "managed-by": "vm-operator"
      }
    # Each vmstorage has its own share of the series, which nothing moves to the others.
    scaleDown: Deny
  variants:
  - components: [vminsert, vmselect]
    mapping:
      scaleDown: Allow
