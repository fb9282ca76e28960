object:
  apiVersion: workloads.x-k8s.io/v1alpha2
  kind: RoleBasedGroup
  metadata: {name: chat}
  spec:
    roles:
    - {name: decode, replicas: 3, standalonePattern: {template: &pod {spec: {containers: [{name: main, image: example.com/server}]}}}}
    - {name: prefill, replicas: 2, leaderWorkerPattern: {size: 2, template: *pod}}
    - name: cache
      replicas: 1
      customComponentsPattern:
        components: [{name: index, size: 1, template: *pod}, {name: store, size: 2, template: *pod}]
  status:
    roleStatuses:
    - {name: decode, replicas: 3, readyReplicas: 3, updatedReplicas: 3}
    - {name: prefill, replicas: 2, readyReplicas: 2, updatedReplicas: 2}
    - {name: cache, replicas: 1, readyReplicas: 1, updatedReplicas: 1}
pods:
- {count: 3, labels: {rbg.workloads.x-k8s.io/group-name: chat, rbg.workloads.x-k8s.io/role-name: decode}}
- {count: 4, labels: {rbg.workloads.x-k8s.io/group-name: chat, rbg.workloads.x-k8s.io/role-name: prefill}}
- {count: 3, labels: {rbg.workloads.x-k8s.io/group-name: chat, rbg.workloads.x-k8s.io/role-name: cache}}
cases:
- {component: decode, replicas: 3, statusReplicas: 3, selector: "rbg.workloads.x-k8s.io/group-name=chat,rbg.workloads.x-k8s.io/role-name=decode"}
- {component: prefill, replicas: 2, statusReplicas: 2, podsPerReplica: 2, selector: "rbg.workloads.x-k8s.io/group-name=chat,rbg.workloads.x-k8s.io/role-name=prefill"}
- {component: cache, replicas: 1, statusReplicas: 1, podsPerReplica: 3, selector: "rbg.workloads.x-k8s.io/group-name=chat,rbg.workloads.x-k8s.io/role-name=cache"}
- {component: decode, set: {/spec/roles/0/scalingAdapter: {enable: true}}, error: prefill}
