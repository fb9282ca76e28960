apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: mariadb-maxscale
  annotations:
    scalebridge.dev/resource: maxscales
    scalebridge.dev/tested-on: source and CRD at mariadb-operator/mariadb-operator@8970edf
    kubernetes.io/description: A MaxScale, whose own Scale has no selector.
spec:
  group: k8s.mariadb.com
  kind: MaxScale
  mapping:
    replicasPath: .spec.replicas
    defaultReplicas: "1"
    # status.replicas counts only the ready pods, so the pods are counted.
    selector: '{"app.kubernetes.io/name": "maxscale", "app.kubernetes.io/instance": self.metadata.name}'
