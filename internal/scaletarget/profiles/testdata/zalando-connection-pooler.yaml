object:
  apiVersion: acid.zalan.do/v1
  kind: postgresql
  metadata: {name: orders}
  spec:
    teamId: shop
    numberOfInstances: 2
    postgresql: {version: "17"}
    volume: {size: 1Gi}
    enableConnectionPooler: true
    connectionPooler: {numberOfInstances: 3}
pods:
- {count: 2, labels: {application: spilo, cluster-name: orders}}
- {count: 3, labels: {application: db-connection-pooler, cluster-name: orders, connection-pooler: orders-pooler}}
cases:
- {replicas: 3, statusReplicas: 3, min: 1, selector: &pooler "application=db-connection-pooler,cluster-name=orders,connection-pooler=orders-pooler"}
- {set: {/spec/connectionPooler: null}, replicas: 2, statusReplicas: 3, min: 1, selector: *pooler}
- {set: {/spec/connectionPooler: null, /spec/enableConnectionPooler: false}, replicas: 0, statusReplicas: 3, min: 1, selector: *pooler}
