apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: loki-component
  annotations:
    scalebridge.dev/resource: lokistacks
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The distributor, indexGateway, ingester, querier or queryFrontend of a LokiStack.
    scalebridge.dev/tested-on: source files of grafana/loki, at several commits
spec:
  group: loki.grafana.com
  kind: LokiStack
  mapping:
    components: |-
      self.spec.?managementState.orValue("Managed") != "Managed" ? [] :
        ["distributor", "indexGateway", "ingester", "querier", "queryFrontend"]
    replicasPath: .spec.template.$(component).replicas
    # To the operator 0 is absent, and it then takes the count from its own table for spec.size.
    defaultReplicas: 0
    effectiveReplicas: 'replicas > 0 ? optional.of(replicas) : optional.none()'
    minReplicas: 1
    selector: |-
      {
        "app.kubernetes.io/name": "lokistack",
        "app.kubernetes.io/instance": self.metadata.name,
        "app.kubernetes.io/component": {"queryFrontend": "query-frontend", "indexGateway": "index-gateway"}[?component].orValue(component)
      }
    # An ingester holds logs that it has not flushed yet.
    scaleDown: Deny
  variants:
  - components: [distributor, indexGateway, querier, queryFrontend]
    mapping:
      scaleDown: Allow
