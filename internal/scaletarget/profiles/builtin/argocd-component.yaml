apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: argocd-component
  annotations:
    scalebridge.dev/resource: argocds
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The repo or server of an ArgoCD whose name has up to 37 characters.
    scalebridge.dev/tested-on: source and CRD at argoproj-labs/argocd-operator@cf5d1c0
spec:
  group: argoproj.io
  kind: ArgoCD
  mapping:
    # The count does nothing for a component that is off or remote, or has the operator's own autoscaler.
    components: |-
      ["repo", "server"].filter(c,
        self.spec[?c].?enabled.orValue(true) &&
        self.spec[?c].?remote.orValue("") == "" &&
        !self.spec[?c].?autoscale.?enabled.orValue(false))
    replicasPath: .spec.$(component).replicas
    defaultReplicas: 1
    # The operator shortens a longer name with a hash, which CEL cannot compute. An empty selector is refused.
    selector: |-
      size(self.metadata.name) > 37 ? {} :
        {"app.kubernetes.io/name": self.metadata.name + (component == "repo" ? "-repo-server" : "-server")}
