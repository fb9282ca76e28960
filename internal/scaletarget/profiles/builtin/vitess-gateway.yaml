apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: vitess-gateway
  annotations:
    scalebridge.dev/resource: vitessclusters
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The vtgates of a VitessCluster's cell whose name is the component, not the tablets.
    scalebridge.dev/tested-on: source and CRD at planetscale/vitess-operator@6b0a1b8
spec:
  group: planetscale.com
  kind: VitessCluster
  mapping:
    # The operator ignores the count of a gateway that has its own autoscaler.
    components: self.spec.cells.filter(c, !c.?gateway.?autoscaler.hasValue()).map(c, c.name)
    replicasPath: .spec.cells[?(@.name=="$(component)")].gateway.replicas
    defaultReplicas: 2
    selector: '{"planetscale.com/cluster": self.metadata.name, "planetscale.com/cell": component, "planetscale.com/component": "vtgate"}'
