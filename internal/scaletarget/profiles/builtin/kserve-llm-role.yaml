apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: kserve-llm-role
  annotations:
    scalebridge.dev/resource: llminferenceservices
    scalebridge.dev/chosen: if-needed
    scalebridge.dev/tested-on: source and CRD at kserve/kserve@aaac4e2
    kubernetes.io/description: The role decode (the main workload) or prefill of an LLMInferenceService, unless it has its own scaling.
spec:
  group: serving.kserve.io
  kind: LLMInferenceService
  mapping:
    components: |-
      (has(self.spec.scaling) ? [] : ["decode"]) +
      (has(self.spec.prefill) && !has(self.spec.prefill.scaling) ? ["prefill"] : [])
    defaultReplicas: "1"
    # An absent count may come from one of the baseRefs, which cannot be seen from here.
    effectiveReplicas: |-
      self.metadata.?annotations[?"serving.kserve.io/stop"].orValue("").lowerAscii() == "true" ? optional.of(0) :
      has(self.spec.baseRefs) && !has((component == "prefill" ? self.spec.prefill : self.spec).replicas) ? optional.none() :
      optional.of(replicas)
    # With a worker, each replica is a group of a LeaderWorkerSet. If worker or parallelism come from
    # the baseRefs, override this in the ScaleTarget.
    podsPerReplica: |-
      [component == "prefill" ? self.spec.prefill : self.spec].map(role,
        !has(role.worker) || !has(role.parallelism) ? 1 :
        has(role.parallelism.data) || has(role.parallelism.dataLocal)
          ? [role.parallelism.?data.orValue(1) / role.parallelism.?dataLocal.orValue(1), 1].max()
          : role.parallelism.?pipeline.orValue(1)
      )[0]
    selector: |-
      {
        "matchLabels": {"app.kubernetes.io/name": self.metadata.name, "app.kubernetes.io/part-of": "llminferenceservice"},
        "matchExpressions": [{
          "key": "app.kubernetes.io/component",
          "operator": "In",
          "values": ["", "-leader", "-worker"].map(part,
            "llminferenceservice-workload" + part + (component == "prefill" ? "-prefill" : ""))
        }]
      }
    # Each group's workers have a StatefulSet of their own, so controller-revision-hash always differs.
    revisionLabels: [pod-template-hash, leaderworkerset.sigs.k8s.io/template-revision-hash]
  variants:
  - components: [decode]
    mapping:
      replicasPath: .spec.replicas
  - components: [prefill]
    mapping:
      replicasPath: .spec.prefill.replicas
