apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: kubeblocks-component
  annotations:
    scalebridge.dev/resource: clusters
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: An entry of a KubeBlocks Cluster's componentSpecs. Its ComponentDefinition's replicasLimit is not read.
    scalebridge.dev/tested-on: source and CRD at apecloud/kubeblocks@13138f4
spec:
  group: apps.kubeblocks.io
  kind: Cluster
  mapping:
    replicasPath: .spec.componentSpecs[?(@.name=="$(component)")].replicas
    defaultReplicas: 1
    selector: |-
      {
        "app.kubernetes.io/managed-by": "kubeblocks",
        "app.kubernetes.io/instance": self.metadata.name,
        "apps.kubeblocks.io/component-name": component
      }
    # Nothing in the Cluster says which components hold data.
    scaleDown: Deny
