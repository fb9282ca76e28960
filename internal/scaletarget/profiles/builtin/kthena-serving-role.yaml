apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: kthena-serving-role
  annotations:
    scalebridge.dev/resource: modelservings
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at volcano-sh/kthena@3cc0572
    kubernetes.io/description: The role of a ModelServing whose name is the component. Its count holds in every serving group.
spec:
  group: workload.serving.volcano.sh
  kind: ModelServing
  mapping:
    replicasPath: .spec.template.roles[?(@.name=="$(component)")].replicas
    defaultReplicas: "1"
    effectiveReplicas: 'self.spec.?replicas.orValue(1) == 0 ? 0 : replicas'
    podsPerReplica: |-
      [self.spec.?replicas.orValue(1), 1].max() *
      (1 + self.spec.template.roles.filter(r, r.name == component)[0].?workerReplicas.orValue(0))
    selector: '{"modelserving.volcano.sh/name": self.metadata.name, "modelserving.volcano.sh/role": component}'
    # The operator's webhook refuses less.
    minReplicas: self.spec.template.?gangPolicy.?minRoleReplicas[?component]
    # The label modelserving.volcano.sh/revision also changes with the other roles.
    revisionLabels: [modelserving.volcano.sh/role-template-hash]
