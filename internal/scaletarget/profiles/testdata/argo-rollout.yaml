object:
  apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  metadata: {name: web}
  spec:
    replicas: 3
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: {containers: [{name: main, image: example.com/server}]}
  status: {HPAReplicas: 3, selector: app=web}
pods:
- {count: 3, labels: {app: web, rollouts-pod-template-hash: 5d8f}}
cases:
- {replicas: 3, statusReplicas: 3, selector: app=web}
- {set: {/spec/replicas: null, /status: null}, replicas: 1, statusReplicas: 3, selector: app=web}
- {set: {/spec: {replicas: 5, workloadRef: {name: web}}, /status/HPAReplicas: 10}, replicas: 5, statusReplicas: 10, selector: app=web}
