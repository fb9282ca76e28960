apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: kserve-inference-component
  annotations:
    scalebridge.dev/resource: inferenceservices
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at kserve/kserve@aaac4e2
    kubernetes.io/description: Pins the predictor, transformer or explainer of an InferenceService, in Standard mode, with no workerSpec and no external autoscaler.
spec:
  group: serving.kserve.io
  kind: InferenceService
  mapping:
    # In Knative mode each write would make a new Revision. With the class external it would do
    # nothing, and with a workerSpec it would add heads without workers.
    components: |-
      ["predictor", "transformer", "explainer"].filter(c,
        c in self.spec && !has(self.spec[c].workerSpec) &&
        self.?status.?deploymentMode.orValue("Standard") in ["Standard", "RawDeployment"] &&
        self.metadata.?annotations[?"serving.kserve.io/autoscalerClass"].orValue("") != "external")
    replicasPath: .spec.$(component).minReplicas
    alsoSet:
    - path: .spec.$(component).maxReplicas
      value: replicas
    defaultReplicas: "1"
    # Until the first write has closed the range, KServe's own autoscaler chooses within it.
    effectiveReplicas: |-
      self.metadata.?annotations[?"serving.kserve.io/stop"].orValue("").lowerAscii() == "true" ? optional.of(0) :
      self.metadata.?annotations[?"serving.kserve.io/autoscalerClass"].orValue("") == "none" ||
      replicas > 0 && self.spec[component].?maxReplicas.orValue(0) <= replicas ? optional.of(replicas) : optional.none()
    selector: '{"serving.kserve.io/inferenceservice": self.metadata.name, "component": component}'
    # KServe's HPA runs 1 for 0.
    minReplicas: 'self.metadata.?annotations[?"serving.kserve.io/autoscalerClass"].orValue("") == "none" ? 0 : 1'
