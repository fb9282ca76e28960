apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: mysql-router
  annotations:
    scalebridge.dev/resource: innodbclusters
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The component router of a MySQL InnoDBCluster, not the database.
    scalebridge.dev/tested-on: source and CRD at mysql/mysql-operator@aec777a
spec:
  group: mysql.oracle.com
  kind: InnoDBCluster
  mapping:
    components: '["router"]'
    replicasPath: .spec.$(component).instances
    # The operator runs one router even without the section.
    defaultReplicas: 1
    selector: '{"mysql.oracle.com/cluster": self.metadata.name, "component": "mysqlrouter"}'
