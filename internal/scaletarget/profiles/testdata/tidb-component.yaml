object:
  apiVersion: pingcap.com/v1alpha1
  kind: TidbCluster
  metadata: {name: ledger}
  spec:
    version: v8.5.2
    pd: {replicas: 3}
    tikv: {replicas: 3}
    tidb: {replicas: 2}
  status:
    tikv:
      statefulSet: {replicas: 3}
    tidb:
      statefulSet: {replicas: 2}
pods:
- {count: 2, labels: {app.kubernetes.io/name: tidb-cluster, app.kubernetes.io/instance: ledger, app.kubernetes.io/component: tidb}}
- {count: 3, labels: {app.kubernetes.io/name: tidb-cluster, app.kubernetes.io/instance: ledger, app.kubernetes.io/component: tikv}}
- {count: 3, labels: {app.kubernetes.io/name: tidb-cluster, app.kubernetes.io/instance: ledger, app.kubernetes.io/component: pd}}
cases:
- {component: tidb, replicas: 2, statusReplicas: 2, selector: "app.kubernetes.io/component=tidb,app.kubernetes.io/instance=ledger,app.kubernetes.io/name=tidb-cluster"}
- {component: tikv, replicas: 3, statusReplicas: 3, selector: "app.kubernetes.io/component=tikv,app.kubernetes.io/instance=ledger,app.kubernetes.io/name=tidb-cluster"}
- {component: tiflash, error: "it has: tidb, tikv"}
