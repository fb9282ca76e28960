apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: zalando-connection-pooler
  annotations:
    scalebridge.dev/resource: postgresqls
    scalebridge.dev/tested-on: source and CRD at zalando/postgres-operator@a7aaad0
    kubernetes.io/description: The primary's connection pooler of a Zalando postgresql, not the database. Enable the pooler first.
spec:
  group: acid.zalan.do
  kind: postgresql
  mapping:
    replicasPath: .spec.connectionPooler.numberOfInstances
    # 2 is the default of the operator's own configuration.
    defaultReplicas: 'self.spec.?enableConnectionPooler.orValue(true) ? 2 : 0'
    selector: |-
      {
        "application": "db-connection-pooler",
        "cluster-name": self.metadata.name,
        "connection-pooler": self.metadata.name + "-pooler"
      }
    minReplicas: "1"
