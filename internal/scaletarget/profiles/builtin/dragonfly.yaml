apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: dragonfly
  annotations:
    scalebridge.dev/resource: dragonflies
    scalebridge.dev/tested-on: source and CRD at dragonflydb/dragonfly-operator@b28637d
    kubernetes.io/description: A Dragonfly. The count includes the master, and at 0 the data is lost, so set minReplicas beside scaleDown Allow.
spec:
  group: dragonflydb.io
  kind: Dragonfly
  mapping:
    replicasPath: .spec.replicas
    defaultReplicas: "0"
    selector: '{"app": self.metadata.name, "app.kubernetes.io/part-of": "dragonfly", "app.kubernetes.io/name": "dragonfly"}'
    # The pod that goes may be the master, with writes that no replica has yet. The last takes all that is in no snapshot.
    scaleDown: Deny
