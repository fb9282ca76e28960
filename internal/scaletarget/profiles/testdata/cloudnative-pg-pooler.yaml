object:
  apiVersion: postgresql.cnpg.io/v1
  kind: Pooler
  metadata: {name: orders-rw}
  spec: {cluster: {name: orders}, instances: 3, pgbouncer: {poolMode: session}}
  status: {instances: 2}
pods:
- {count: 2, labels: {cnpg.io/poolerName: orders-rw, cnpg.io/cluster: orders}}
cases:
- {replicas: 3, statusReplicas: 2, selector: cnpg.io/poolerName=orders-rw}
