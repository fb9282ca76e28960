apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: disaggregated-set-role
  annotations:
    scalebridge.dev/resource: disaggregatedsets
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at kubernetes-sigs/lws@060ab4d
    kubernetes.io/description: The role of a DisaggregatedSet whose name is the component, unless its scaling is External. Its count holds in every slice.
spec:
  group: disaggregatedset.x-k8s.io
  kind: DisaggregatedSet
  mapping:
    # An External role follows its DisaggregatedSetRoleScaler, which has a Scale of its own.
    components: self.spec.roles.filter(r, r.?scaling.?mode.orValue("") != "External").map(r, r.name)
    replicasPath: .spec.roles[?(@.name=="$(component)")].spec.replicas
    defaultReplicas: "1"
    podsPerReplica: |-
      self.spec.?slices.orValue(1) *
      self.spec.roles.filter(r, r.name == component)[0].spec.leaderWorkerTemplate.?size.orValue(1)
    selector: '{"disaggregatedset.x-k8s.io/name": self.metadata.name, "disaggregatedset.x-k8s.io/role": component}'
    # The CRD wants these roles all at zero or all above it, so one cannot cross alone.
    minReplicas: |-
      self.spec.roles.exists(r, r.name != component && r.?scaling.?mode.orValue("") != "External" && r.spec.?replicas.orValue(1) > 0) ? 1 : 0
    maxReplicas: |-
      self.spec.roles.exists(r, r.name != component && r.?scaling.?mode.orValue("") != "External" && r.spec.?replicas.orValue(1) == 0)
        ? optional.of(0) : optional.none()
    revisionLabels: [disaggregatedset.x-k8s.io/revision]
