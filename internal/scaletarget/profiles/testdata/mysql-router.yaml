object:
  apiVersion: mysql.oracle.com/v2
  kind: InnoDBCluster
  metadata: {name: shop}
  spec:
    secretName: shop
    instances: 3
    router: {instances: 2}
pods:
- {count: 2, labels: {mysql.oracle.com/cluster: shop, tier: mysql, component: mysqlrouter}}
- {count: 3, labels: {mysql.oracle.com/cluster: shop, tier: mysql, component: mysqld}}
cases:
- {component: router, replicas: 2, statusReplicas: 2, selector: "component=mysqlrouter,mysql.oracle.com/cluster=shop"}
- {component: router, set: {/spec/router: {}}, replicas: 1, statusReplicas: 2, selector: "component=mysqlrouter,mysql.oracle.com/cluster=shop"}
