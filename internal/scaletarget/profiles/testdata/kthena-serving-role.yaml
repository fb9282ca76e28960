object:
  apiVersion: workload.serving.volcano.sh/v1alpha1
  kind: ModelServing
  metadata: {name: chat}
  spec:
    replicas: 2
    template:
      gangPolicy: {minRoleReplicas: {decode: 2}}
      roles:
      - name: prefill
        replicas: 1
        workerReplicas: 2
        entryTemplate: {spec: {containers: [{name: main, image: example.com/server}]}}
        workerTemplate: {spec: {containers: [{name: main, image: example.com/server}]}}
      - {name: decode, replicas: 3, workerReplicas: 0, entryTemplate: {spec: {containers: [{name: main, image: example.com/server}]}}}
  status: {replicas: 2}
pods:
- {count: 2, labels: {modelserving.volcano.sh/name: chat, modelserving.volcano.sh/role: prefill, modelserving.volcano.sh/entry: "true"}}
- {count: 4, labels: {modelserving.volcano.sh/name: chat, modelserving.volcano.sh/role: prefill}}
- {count: 6, labels: {modelserving.volcano.sh/name: chat, modelserving.volcano.sh/role: decode, modelserving.volcano.sh/entry: "true"}}
cases:
- {component: decode, replicas: 3, statusReplicas: 3, podsPerReplica: 2, min: 2, selector: &decode "modelserving.volcano.sh/name=chat,modelserving.volcano.sh/role=decode"}
- {component: prefill, replicas: 1, statusReplicas: 1, podsPerReplica: 6, selector: "modelserving.volcano.sh/name=chat,modelserving.volcano.sh/role=prefill"}
- {component: decode, set: {/spec/replicas: 0, /spec/template/gangPolicy: null}, replicas: 0, statusReplicas: 6, selector: *decode}
