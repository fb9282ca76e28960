object:
  apiVersion: orchestration.aibrix.ai/v1alpha1
  kind: StormService
  metadata: {name: chat}
  spec:
    replicas: 1
    selector: {matchLabels: {app: chat}}
    template:
      metadata: {labels: {app: chat}}
      spec:
        roles:
        - {name: prefill, replicas: 2, podGroupSize: 2, template: {spec: {containers: [{name: main, image: example.com/server}]}}}
        - {name: decode, replicas: 3, template: {spec: {containers: [{name: main, image: example.com/server}]}}}
  status:
    replicas: 1
    roleStatuses: [{name: decode, replicas: 3}, {name: prefill, replicas: 2}]
pods:
- {count: 4, labels: {storm-service-name: chat, role-name: prefill, role-template-hash: 5d8f}}
- {count: 3, labels: {storm-service-name: chat, role-name: decode, role-template-hash: 7c4b}}
cases:
- {component: decode, replicas: 3, statusReplicas: 3, selector: &decode "role-name=decode,storm-service-name=chat"}
- {component: prefill, replicas: 2, statusReplicas: 2, podsPerReplica: 2, selector: &prefill "role-name=prefill,storm-service-name=chat"}
- {component: prefill, set: {/spec/replicas: 2}, replicas: 2, statusReplicas: 1, podsPerReplica: 4, selector: *prefill}
- {component: decode, set: {/spec/replicas: 0}, replicas: 0, statusReplicas: 3, selector: *decode}
