apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: jobset-replicated-job
  annotations:
    scalebridge.dev/resource: jobsets
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The parallelism of a JobSet's Indexed job whose name is the component. Needs JobSet's ElasticJobSet gate.
    scalebridge.dev/tested-on: source and CRD at kubernetes-sigs/jobset@08dfbdf
spec:
  group: jobset.x-k8s.io
  kind: JobSet
  mapping:
    components: |-
      self.spec.replicatedJobs.filter(j,
        j.?replicas.orValue(1) > 0 && j.template.spec.?completionMode.orValue("Indexed") == "Indexed"
      ).map(j, j.name)
    replicasPath: .spec.replicatedJobs[?(@.name=="$(component)")].template.spec.parallelism
    # JobSet's webhook refuses a change that leaves the two different.
    alsoSet:
    - path: .spec.replicatedJobs[?(@.name=="$(component)")].template.spec.completions
      value: replicas
    defaultReplicas: 1
    minReplicas: 1
    # The parallelism holds in each of the entry's Jobs.
    podsPerReplica: self.spec.replicatedJobs.filter(j, j.name == component)[0].?replicas.orValue(1)
    selector: '{"jobset.sigs.k8s.io/jobset-name": self.metadata.name, "jobset.sigs.k8s.io/replicatedjob-name": component}'
