object:
  apiVersion: operator.victoriametrics.com/v1beta1
  kind: VMCluster
  metadata: {name: metrics}
  spec:
    retentionPeriod: "1"
    vmselect: {replicaCount: 3}
    vminsert: {}
    vmstorage: {replicaCount: 2}
pods:
- {count: 3, labels: {app.kubernetes.io/name: vmselect, app.kubernetes.io/instance: metrics, app.kubernetes.io/component: monitoring, managed-by: vm-operator}}
- {count: 1, labels: {app.kubernetes.io/name: vminsert, app.kubernetes.io/instance: metrics, app.kubernetes.io/component: monitoring, managed-by: vm-operator}}
- {count: 2, labels: {app.kubernetes.io/name: vmstorage, app.kubernetes.io/instance: metrics, app.kubernetes.io/component: monitoring, managed-by: vm-operator}}
cases:
- {component: vmselect, replicas: 3, statusReplicas: 3, selector: "app.kubernetes.io/component=monitoring,app.kubernetes.io/instance=metrics,app.kubernetes.io/name=vmselect,managed-by=vm-operator"}
- {component: vminsert, replicas: 1, statusReplicas: 1, selector: "app.kubernetes.io/component=monitoring,app.kubernetes.io/instance=metrics,app.kubernetes.io/name=vminsert,managed-by=vm-operator"}
- {component: vminsert, set: {/spec/vminsert: null}, error: vmselect}
- {component: retentionPeriod, error: vmselect}
