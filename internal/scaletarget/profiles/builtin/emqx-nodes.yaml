apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: emqx-nodes
  annotations:
    scalebridge.dev/resource: emqxes
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The replicant or core nodes of an EMQX.
    scalebridge.dev/tested-on: source and CRD at emqx/emqx-operator@2ca6a10
spec:
  group: apps.emqx.io
  kind: EMQX
  mapping:
    components: 'has(self.spec.replicantTemplate) ? ["core", "replicant"] : ["core"]'
    replicasPath: .spec.$(component)Template.spec.replicas
    defaultReplicas: 2
    # The counts in the status only repeat the desired ones, so the pods are counted.
    selector: '{"apps.emqx.io/instance": self.metadata.name, "apps.emqx.io/db-role": component}'
    # With no replicants, the operator treats the cluster as one of core nodes alone.
    minReplicas: 1
    revisionLabels: [apps.emqx.io/pod-template-hash]
    # Core nodes hold the database. A replicant holds its clients' sessions, with the messages that wait for them.
    scaleDown: Deny
