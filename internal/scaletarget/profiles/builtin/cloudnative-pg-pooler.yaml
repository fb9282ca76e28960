apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: cloudnative-pg-pooler
  annotations:
    scalebridge.dev/resource: poolers
    scalebridge.dev/tested-on: source and CRD at cloudnative-pg/cloudnative-pg@a95a534
    kubernetes.io/description: A CloudNativePG Pooler, whose own Scale has no selector.
spec:
  group: postgresql.cnpg.io
  kind: Pooler
  mapping:
    replicasPath: .spec.instances
    defaultReplicas: "1"
    statusReplicas: self.?status.?instances
    selector: '{"cnpg.io/poolerName": self.metadata.name}'
