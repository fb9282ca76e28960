apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: milvus-component
  annotations:
    scalebridge.dev/resource: milvuses
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at zilliztech/milvus-operator@a6dcc63
    kubernetes.io/description: The proxy, queryNode, dataNode, indexNode or streamingNode of a Milvus cluster, unless it has groups or is in manual mode. A standalone Milvus has only the component standalone, which cannot be scaled out; for that, set its mode to cluster.
spec:
  group: milvus.io
  kind: Milvus
  mapping:
    # Which of indexNode and streamingNode runs depends on the version. The operator adds its section.
    components: |-
      self.?spec.?components.?enableManualMode.orValue(false) ? [] :
      self.?spec.?mode.orValue("standalone") != "cluster" ? ["standalone"] :
      ["proxy", "queryNode", "dataNode", "indexNode", "streamingNode"].filter(c,
        (c in ["proxy", "queryNode", "dataNode"] || self.spec.?components[?c].hasValue()) &&
        self.spec.?components[?c].?groups.orValue([]).size() == 0)
    replicasPath: .spec.components.$(component).replicas
    defaultReplicas: "1"
    # -1 leaves the Deployment to an HPA.
    effectiveReplicas: 'replicas < 0 ? optional.none() : optional.of(replicas)'
    # Query nodes roll between two Deployments, so the pods are counted.
    selector: |-
      {
        "app.kubernetes.io/name": "milvus",
        "app.kubernetes.io/instance": self.metadata.name,
        "app.kubernetes.io/component": component.lowerAscii()
      }
    # Query and streaming nodes each serve a part of a collection, which cannot be searched until another has loaded it.
    scaleDown: Deny
  variants:
  - components: [dataNode, indexNode, proxy]
    mapping:
      scaleDown: Allow
  - components: [standalone]
    mapping:
      # A further pod would share no load.
      maxReplicas: '[1, int(self.?spec.?components.?standalone.?replicas.orValue(1))].max()'
