object:
  apiVersion: pgv2.percona.com/v2
  kind: PerconaPGCluster
  metadata: {name: orders}
  spec:
    postgresVersion: 17
    instances:
    - name: main
      replicas: 1
      dataVolumeClaimSpec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    backups: {enabled: false}
    proxy:
      pgBouncer: {replicas: 2}
  status:
    pgbouncer: {size: 2, ready: 2}
pods:
- {count: 2, labels: {postgres-operator.crunchydata.com/cluster: orders, postgres-operator.crunchydata.com/role: pgbouncer}}
- {count: 1, labels: {postgres-operator.crunchydata.com/cluster: orders, postgres-operator.crunchydata.com/role: master, postgres-operator.crunchydata.com/instance-set: main}}
cases:
- {component: pgBouncer, replicas: 2, statusReplicas: 2, min: 1, selector: "postgres-operator.crunchydata.com/cluster=orders,postgres-operator.crunchydata.com/role=pgbouncer"}
- {component: pgBouncer, set: {/spec/pause: true}, replicas: 0, statusReplicas: 2, min: 1, selector: "postgres-operator.crunchydata.com/cluster=orders,postgres-operator.crunchydata.com/role=pgbouncer"}
- {component: pgBouncer, set: {/spec/proxy: null}, error: "it has: none"}
