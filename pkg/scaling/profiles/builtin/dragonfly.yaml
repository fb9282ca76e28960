apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: dragonfly
  annotations:
    scalebridge.dev/resource: dragonflies
    kubernetes.io/description: A Dragonfly. The count includes the master.
spec:
  group: dragonflydb.io
  kind: Dragonfly
  mapping:
    replicasPath: .spec.replicas
    defaultReplicas: "0"
    selector: '{"app": self.metadata.name, "app.kubernetes.io/part-of": "dragonfly", "app.kubernetes.io/name": "dragonfly"}'
