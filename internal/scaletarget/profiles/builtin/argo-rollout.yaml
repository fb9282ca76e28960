apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: argo-rollout
  annotations:
    scalebridge.dev/resource: rollouts
    scalebridge.dev/tested-on: source and CRD at argoproj/argo-rollouts@9f8d111
    kubernetes.io/description: An Argo Rollout, with every revision of a canary, or the active side of a blue-green.
spec:
  group: argoproj.io
  kind: Rollout
  mapping:
    replicasPath: .spec.replicas
    defaultReplicas: "1"
    statusReplicas: self.?status.?HPAReplicas
    # The controller's selector leaves out a blue-green preview, which serves no traffic, and is the
    # only one that a Rollout with a workloadRef has. Until it is written, the spec's will do.
    selector: 'self.?status.?selector.orValue("") != "" ? self.status.selector : self.spec.selector'
