object:
  apiVersion: postgres-operator.crunchydata.com/v1beta1
  kind: PostgresCluster
  metadata: {name: orders}
  spec:
    postgresVersion: 17
    instances:
    - name: main
      replicas: 1
      dataVolumeClaimSpec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    proxy:
      pgBouncer: {replicas: 2}
  status:
    proxy:
      pgBouncer: {replicas: 2, readyReplicas: 2}
pods:
- {count: 2, labels: {postgres-operator.crunchydata.com/cluster: orders, postgres-operator.crunchydata.com/role: pgbouncer}}
- {count: 1, labels: {postgres-operator.crunchydata.com/cluster: orders, postgres-operator.crunchydata.com/role: master, postgres-operator.crunchydata.com/instance-set: main}}
cases:
- {component: pgBouncer, replicas: 2, statusReplicas: 2, selector: "postgres-operator.crunchydata.com/cluster=orders,postgres-operator.crunchydata.com/role=pgbouncer"}
- {component: pgBouncer, set: {/spec/proxy/pgBouncer: {}}, replicas: 1, statusReplicas: 2, selector: "postgres-operator.crunchydata.com/cluster=orders,postgres-operator.crunchydata.com/role=pgbouncer"}
- {component: pgBouncer, set: {/spec/shutdown: true}, replicas: 0, statusReplicas: 2, selector: "postgres-operator.crunchydata.com/cluster=orders,postgres-operator.crunchydata.com/role=pgbouncer"}
- {component: pgBouncer, set: {/spec/proxy: null}, error: "it has: none"}
