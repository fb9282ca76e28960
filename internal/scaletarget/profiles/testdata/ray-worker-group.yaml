object:
  apiVersion: ray.io/v1
  kind: RayCluster
  metadata: {name: train}
  spec:
    headGroupSpec: {template: &pod {spec: {containers: [{name: main, image: example.com/server}]}}}
    workerGroupSpecs:
    - {groupName: cpu, replicas: 3, minReplicas: 2, maxReplicas: 9, template: *pod}
    - {groupName: tpu, replicas: 2, minReplicas: 0, maxReplicas: 4, numOfHosts: 4, template: *pod}
pods:
- {count: 1, labels: {ray.io/cluster: train, ray.io/node-type: head, ray.io/group: headgroup}}
- {count: 3, labels: {ray.io/cluster: train, ray.io/node-type: worker, ray.io/group: cpu}}
- {count: 8, labels: {ray.io/cluster: train, ray.io/node-type: worker, ray.io/group: tpu}}
cases:
- {component: cpu, replicas: 3, statusReplicas: 3, min: 2, max: 9, selector: &cpu "ray.io/cluster=train,ray.io/group=cpu,ray.io/node-type=worker"}
- {component: tpu, replicas: 2, statusReplicas: 2, min: 0, max: 4, podsPerReplica: 4, selector: "ray.io/cluster=train,ray.io/group=tpu,ray.io/node-type=worker"}
- {component: cpu, set: {/spec/workerGroupSpecs/0/replicas: 0}, replicas: 2, statusReplicas: 3, min: 2, max: 9, selector: *cpu}
- {component: cpu, set: {/spec/workerGroupSpecs/0/replicas: null}, replicas: 2, statusReplicas: 3, min: 2, max: 9, selector: *cpu}
- {component: cpu, set: {/spec/workerGroupSpecs/0/replicas: 20}, replicas: 9, statusReplicas: 3, min: 2, max: 9, selector: *cpu}
- {component: cpu, set: {/spec/workerGroupSpecs/0/suspend: true}, replicas: 0, statusReplicas: 3, min: 2, max: 9, selector: *cpu}
- {component: cpu, set: {/spec/suspend: true}, replicas: 0, statusReplicas: 3, min: 2, max: 9, selector: *cpu}
