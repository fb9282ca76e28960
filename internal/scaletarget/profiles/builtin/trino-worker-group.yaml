apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: trino-worker-group
  annotations:
    scalebridge.dev/resource: trinoclusters
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The workers' role group of a Stackable TrinoCluster whose name is the component.
    scalebridge.dev/tested-on: source and CRD at stackabletech/trino-operator@c8d8891
spec:
  group: trino.stackable.tech
  kind: TrinoCluster
  mapping:
    components: self.spec.workers.roleGroups.map(name, name)
    replicasPath: .spec.workers.roleGroups.$(component).replicas
    # Without a count, the operator leaves the StatefulSet at whatever size it has.
    defaultReplicas: 0
    effectiveReplicas: |-
      self.spec.?clusterOperation.?stopped.orValue(false) ? optional.of(0) :
        self.spec.workers.roleGroups[component].?replicas
    selector: |-
      {
        "app.kubernetes.io/name": "trino",
        "app.kubernetes.io/instance": self.metadata.name,
        "app.kubernetes.io/component": "worker",
        "app.kubernetes.io/role-group": component
      }
