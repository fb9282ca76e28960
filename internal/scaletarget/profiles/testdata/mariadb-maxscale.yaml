object:
  apiVersion: k8s.mariadb.com/v1alpha1
  kind: MaxScale
  metadata: {name: proxy}
  spec: {replicas: 3, mariaDbRef: {name: orders}}
  status: {replicas: 2}
pods:
- {count: 3, labels: {app.kubernetes.io/name: maxscale, app.kubernetes.io/instance: proxy}}
cases:
- {replicas: 3, statusReplicas: 3, selector: &pods "app.kubernetes.io/instance=proxy,app.kubernetes.io/name=maxscale"}
- {set: {/spec/replicas: null}, replicas: 1, statusReplicas: 3, selector: *pods}
