object:
  apiVersion: serving.kserve.io/v1alpha2
  kind: LLMInferenceService
  metadata: {name: chat}
  spec:
    model: {uri: "hf://example/chat"}
    replicas: 3
    template: {containers: [{name: main, image: example.com/server}]}
    prefill:
      replicas: 2
      parallelism: {data: 8, dataLocal: 2}
      template: {containers: [{name: main, image: example.com/server}]}
      worker: {containers: [{name: main, image: example.com/server}]}
pods:
- {count: 3, labels: {app.kubernetes.io/name: chat, app.kubernetes.io/part-of: llminferenceservice, app.kubernetes.io/component: llminferenceservice-workload}}
- {count: 2, labels: {app.kubernetes.io/name: chat, app.kubernetes.io/part-of: llminferenceservice, app.kubernetes.io/component: llminferenceservice-workload-leader-prefill}}
- {count: 6, labels: {app.kubernetes.io/name: chat, app.kubernetes.io/part-of: llminferenceservice, app.kubernetes.io/component: llminferenceservice-workload-worker-prefill}}
- {count: 1, labels: {app.kubernetes.io/name: chat, app.kubernetes.io/part-of: llminferenceservice, app.kubernetes.io/component: llminferenceservice-router-scheduler}}
cases:
- component: decode
  replicas: 3
  statusReplicas: 3
  selector: &decode "app.kubernetes.io/component in (llminferenceservice-workload,llminferenceservice-workload-leader,llminferenceservice-workload-worker),app.kubernetes.io/name=chat,app.kubernetes.io/part-of=llminferenceservice"
- component: prefill
  replicas: 2
  statusReplicas: 2
  podsPerReplica: 4
  selector: &prefill "app.kubernetes.io/component in (llminferenceservice-workload-leader-prefill,llminferenceservice-workload-prefill,llminferenceservice-workload-worker-prefill),app.kubernetes.io/name=chat,app.kubernetes.io/part-of=llminferenceservice"
- {component: prefill, set: {/spec/prefill/parallelism: {pipeline: 2}}, replicas: 2, statusReplicas: 4, podsPerReplica: 2, selector: *prefill}
- {component: decode, set: {/spec/replicas: null}, replicas: 1, statusReplicas: 3, selector: *decode}
- {component: decode, set: {/spec/replicas: null, /spec/baseRefs: [{name: large}]}, replicas: 3, statusReplicas: 3, selector: *decode}
- {component: decode, set: {/metadata/annotations: {serving.kserve.io/stop: "true"}}, replicas: 0, statusReplicas: 3, selector: *decode}
- {component: decode, set: {/spec/replicas: null, /spec/scaling: {maxReplicas: 4}}, error: prefill}
- {component: prefill, set: {/spec/prefill: null}, error: decode}
