apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: temporal-service
  annotations:
    scalebridge.dev/resource: temporalclusters
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at alexandrevilain/temporal-operator@0b07bcd
    kubernetes.io/description: The frontend, internalFrontend, worker, history or matching of a TemporalCluster. The last two rebalance at each change.
spec:
  group: temporal.io
  kind: TemporalCluster
  mapping:
    components: |-
      ["frontend", "history", "matching", "worker"] +
      (self.spec.?services.?internalFrontend.?enabled.orValue(false) ? ["internalFrontend"] : [])
    replicasPath: .spec.services.$(component).replicas
    defaultReplicas: "1"
    selector: |-
      {
        "app.kubernetes.io/name": self.metadata.name,
        "app.kubernetes.io/part-of": "temporal",
        "app.kubernetes.io/component": component == "internalFrontend" ? "internal-frontend" : component
      }
    minReplicas: "1"
