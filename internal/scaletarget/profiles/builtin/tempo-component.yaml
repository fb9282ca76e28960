apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: tempo-component
  annotations:
    scalebridge.dev/resource: tempostacks
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: A component of a TempoStack, named as in spec.template.
    scalebridge.dev/tested-on: source and CRD at grafana/tempo-operator@049c8f2
spec:
  group: tempo.grafana.com
  kind: TempoStack
  mapping:
    components: |-
      self.spec.?managementState.orValue("Managed") != "Managed" ? [] :
        ["compactor", "distributor", "ingester", "querier", "queryFrontend"] +
        ["gateway", "metricsGenerator"].filter(c, self.spec.?template[?c].?enabled.orValue(false))
    replicasPath: .spec.template.$(component).replicas
    # With a size, the operator's webhook fills in counts of its own.
    defaultReplicas: 'self.spec.?size.orValue("") == "" ? optional.of(1) : optional.none()'
    selector: |-
      {
        "app.kubernetes.io/name": "tempo",
        "app.kubernetes.io/instance": self.metadata.name,
        "app.kubernetes.io/component": {"queryFrontend": "query-frontend", "metricsGenerator": "metrics-generator"}[?component].orValue(component)
      }
    # An ingester holds traces, and a metrics generator samples and blocks, that it has not flushed yet.
    scaleDown: Deny
  variants:
  - components: [compactor, querier]
    mapping:
      scaleDown: Allow
  - components: [distributor, gateway, queryFrontend]
    mapping:
      replicasPath: &nested .spec.template.$(component).component.replicas
      scaleDown: Allow
  - components: [metricsGenerator]
    mapping:
      replicasPath: *nested
  - components: [ingester]
    mapping:
      minReplicas: self.spec.?replicationFactor.orValue(1) / 2 + 1
