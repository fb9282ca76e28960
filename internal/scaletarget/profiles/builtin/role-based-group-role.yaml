apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: role-based-group-role
  annotations:
    scalebridge.dev/resource: rolebasedgroups
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at sgl-project/rbg@993491f
    kubernetes.io/description: The role of a RoleBasedGroup whose name is the component, unless its scalingAdapter is enabled. Needs the operator v0.7 or later; older ones give pods other labels, and the selector matches none.
spec:
  group: workloads.x-k8s.io
  kind: RoleBasedGroup
  mapping:
    # An adapter has a Scale of its own, and the operator's webhook then refuses other writers.
    components: self.spec.roles.filter(r, !r.?scalingAdapter.?enable.orValue(false)).map(r, r.name)
    replicasPath: .spec.roles[?(@.name=="$(component)")].replicas
    defaultReplicas: "1"
    # leaderWorkerSet and components are the names in v1alpha1.
    podsPerReplica: |-
      [self.spec.roles.filter(r, r.name == component)[0]].map(role,
        role.?leaderWorkerPattern.?size.or(role.?leaderWorkerSet.?size).orValue(
          role.?customComponentsPattern.?components.or(role.?components).orValue([{}]).map(c, int(c.?size.orValue(1))).sum())
      )[0]
    selector: '{"rbg.workloads.x-k8s.io/group-name": self.metadata.name, "rbg.workloads.x-k8s.io/role-name": component}'
    # The label role-revision-<role> is not on the pods, and their controller-revision-hash differs from
    # replica to replica. So revisions are told apart only in a Deployment or a LeaderWorkerSet.
    revisionLabels: [pod-template-hash, leaderworkerset.sigs.k8s.io/template-revision-hash]
