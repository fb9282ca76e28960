object:
  apiVersion: psmdb.percona.com/v1
  kind: PerconaServerMongoDB
  metadata: {name: catalog}
  spec:
    image: percona/percona-server-mongodb:8.0
    replsets:
    - {name: rs0, size: 3, volumeSpec: {emptyDir: {}}}
    sharding:
      enabled: true
      configsvrReplSet: {size: 3, volumeSpec: {emptyDir: {}}}
      mongos: {size: 2}
  status:
    size: 8
    ready: 8
    mongos: {size: 2, ready: 2}
pods:
- {count: 2, labels: {app.kubernetes.io/name: percona-server-mongodb, app.kubernetes.io/instance: catalog, app.kubernetes.io/component: mongos}}
- {count: 3, labels: {app.kubernetes.io/name: percona-server-mongodb, app.kubernetes.io/instance: catalog, app.kubernetes.io/component: mongod}}
- {count: 3, labels: {app.kubernetes.io/name: percona-server-mongodb, app.kubernetes.io/instance: catalog, app.kubernetes.io/component: cfg}}
cases:
- {component: mongos, replicas: 2, statusReplicas: 2, min: 2, selector: "app.kubernetes.io/component=mongos,app.kubernetes.io/instance=catalog,app.kubernetes.io/name=percona-server-mongodb"}
- {component: mongos, set: {/spec/unsafeFlags: {mongosSize: true}}, replicas: 2, statusReplicas: 2, min: 1, selector: "app.kubernetes.io/component=mongos,app.kubernetes.io/instance=catalog,app.kubernetes.io/name=percona-server-mongodb"}
- {component: mongos, set: {/spec/sharding/enabled: false}, error: "it has: none"}
