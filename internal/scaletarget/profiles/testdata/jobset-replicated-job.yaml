object:
  apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  metadata: {name: train}
  spec:
    replicatedJobs:
    - name: driver
      template:
        spec:
          completionMode: NonIndexed
          template:
            spec:
              containers: [{name: main, image: train}]
    - name: workers
      replicas: 2
      template:
        spec:
          completionMode: Indexed
          parallelism: 3
          completions: 3
          template:
            spec:
              containers: [{name: main, image: train}]
pods:
- {count: 6, labels: {jobset.sigs.k8s.io/jobset-name: train, jobset.sigs.k8s.io/replicatedjob-name: workers}}
- {count: 1, labels: {jobset.sigs.k8s.io/jobset-name: train, jobset.sigs.k8s.io/replicatedjob-name: driver}}
cases:
- {component: workers, replicas: 3, statusReplicas: 3, podsPerReplica: 2, min: 1, selector: "jobset.sigs.k8s.io/jobset-name=train,jobset.sigs.k8s.io/replicatedjob-name=workers"}
- {component: driver, error: "it has: workers"}
