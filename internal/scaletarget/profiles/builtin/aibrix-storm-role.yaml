apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: aibrix-storm-role
  annotations:
    scalebridge.dev/resource: stormservices
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at vllm-project/aibrix@e3e10f9
    kubernetes.io/description: The role of a StormService whose name is the component. Its count holds in every role set.
spec:
  group: orchestration.aibrix.ai
  kind: StormService
  mapping:
    replicasPath: .spec.template.spec.roles[?(@.name=="$(component)")].replicas
    defaultReplicas: "0"
    effectiveReplicas: 'self.spec.?replicas.orValue(1) == 0 ? 0 : replicas'
    podsPerReplica: |-
      [self.spec.?replicas.orValue(1), 1].max() *
      self.spec.template.spec.roles.filter(r, r.?name.orValue("") == component)[0].?podGroupSize.orValue(1)
    # status.roleStatuses sums over the role sets, so the pods are counted.
    selector: '{"storm-service-name": self.metadata.name, "role-name": component}'
    revisionLabels: [role-template-hash]
