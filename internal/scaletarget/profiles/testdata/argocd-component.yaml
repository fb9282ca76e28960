object:
  apiVersion: argoproj.io/v1beta1
  kind: ArgoCD
  metadata: {name: gitops}
  spec:
    repo: {replicas: 3}
pods:
- {count: 3, labels: {app.kubernetes.io/name: gitops-repo-server}}
- {count: 1, labels: {app.kubernetes.io/name: gitops-server}}
- {count: 1, labels: {app.kubernetes.io/name: gitops-redis}}
cases:
- {component: repo, replicas: 3, statusReplicas: 3, selector: "app.kubernetes.io/name=gitops-repo-server"}
- {component: server, replicas: 1, statusReplicas: 1, selector: "app.kubernetes.io/name=gitops-server"}
- {component: server, set: {/spec/server: {autoscale: {enabled: true}}}, error: "it has: repo"}
- {component: repo, set: {/spec/repo/remote: "repo.example.com:8081"}, error: "it has: server"}
- {component: repo, set: {/metadata/name: gitops-for-the-payments-platform-in-europe}, error: selector}
