object:
  apiVersion: dragonflydb.io/v1alpha1
  kind: Dragonfly
  metadata: {name: cache}
  spec: {replicas: 2}
pods:
- {count: 2, labels: {app: cache, app.kubernetes.io/name: dragonfly, app.kubernetes.io/part-of: dragonfly}}
cases:
- {replicas: 2, statusReplicas: 2, selector: &pods "app=cache,app.kubernetes.io/name=dragonfly,app.kubernetes.io/part-of=dragonfly"}
- {set: {/spec/replicas: null}, replicas: 0, statusReplicas: 2, selector: *pods}
