apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: percona-mongos
  annotations:
    scalebridge.dev/resource: perconaservermongodbs
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The component mongos of a sharded PerconaServerMongoDB, not the database.
    scalebridge.dev/tested-on: source and CRD at percona/percona-server-mongodb-operator@b15af50
spec:
  group: psmdb.percona.com
  kind: PerconaServerMongoDB
  mapping:
    components: 'self.spec.?sharding.?enabled.orValue(false) ? ["mongos"] : []'
    replicasPath: .spec.sharding.$(component).size
    selector: |-
      {
        "app.kubernetes.io/name": "percona-server-mongodb",
        "app.kubernetes.io/instance": self.metadata.name,
        "app.kubernetes.io/component": component
      }
    # Below crVersion 1.16 the operator would silently run 2.
    minReplicas: 'self.spec.?unsafeFlags.?mongosSize.orValue(false) ? 1 : 2'
