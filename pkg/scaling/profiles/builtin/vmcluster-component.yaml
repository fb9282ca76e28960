apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: vmcluster-component
  annotations:
    scalebridge.dev/resource: vmclusters
    kubernetes.io/description: The component vmselect or vminsert of a VMCluster.
spec:
  group: operator.victoriametrics.com
  kind: VMCluster
  mapping:
    replicasPath: .spec.$(component).replicaCount
    # A component that has no section is not deployed, so it has no default.
    defaultReplicas: 'component in self.spec ? optional.of(1) : optional.none()'
    selector: |-
      {
        "app.kubernetes.io/name": component,
        "app.kubernetes.io/instance": self.metadata.name,
        "app.kubernetes.io/component": "monitoring",
        "managed-by": "vm-operator"
      }
