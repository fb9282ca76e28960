object:
  apiVersion: disaggregatedset.x-k8s.io/v1
  kind: DisaggregatedSet
  metadata: {name: chat}
  spec:
    roles:
    - name: prefill
      spec: {replicas: 2, leaderWorkerTemplate: {size: 2, workerTemplate: &pod {spec: {containers: [{name: main, image: example.com/server}]}}}}
    - name: decode
      spec: {replicas: 3, leaderWorkerTemplate: {workerTemplate: *pod}}
  status:
    roleStatuses: [{name: prefill, replicas: 2}, {name: decode, replicas: 3}]
pods:
- {count: 4, labels: {disaggregatedset.x-k8s.io/name: chat, disaggregatedset.x-k8s.io/role: prefill, disaggregatedset.x-k8s.io/slice: "0", disaggregatedset.x-k8s.io/revision: 5d8f}}
- {count: 3, labels: {disaggregatedset.x-k8s.io/name: chat, disaggregatedset.x-k8s.io/role: decode, disaggregatedset.x-k8s.io/slice: "0", disaggregatedset.x-k8s.io/revision: 5d8f}}
cases:
- {component: decode, replicas: 3, statusReplicas: 3, min: 1, selector: &decode "disaggregatedset.x-k8s.io/name=chat,disaggregatedset.x-k8s.io/role=decode"}
- {component: prefill, replicas: 2, statusReplicas: 2, podsPerReplica: 2, min: 1, selector: &prefill "disaggregatedset.x-k8s.io/name=chat,disaggregatedset.x-k8s.io/role=prefill"}
- {component: prefill, set: {/spec/slices: 2}, replicas: 2, statusReplicas: 1, podsPerReplica: 4, min: 1, selector: *prefill}
- {component: decode, set: {/spec/roles/0/spec/replicas: 0, /spec/roles/1/spec/replicas: 0}, replicas: 0, statusReplicas: 3, min: 0, max: 0, selector: *decode}
- {component: decode, set: {/spec/roles/0/scaling: {mode: External}}, replicas: 3, statusReplicas: 3, min: 0, selector: *decode}
- {component: prefill, set: {/spec/roles/0/scaling: {mode: External}}, error: decode}
