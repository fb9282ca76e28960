apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: crunchy-pgbouncer
  annotations:
    scalebridge.dev/resource: postgresclusters
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The component pgBouncer of a Crunchy PostgresCluster, not the database.
    scalebridge.dev/tested-on: source and CRD at CrunchyData/postgres-operator@0fbac30
spec:
  group: postgres-operator.crunchydata.com
  kind: PostgresCluster
  mapping:
    # Without its section the pooler is off, and a write would switch it on.
    components: 'self.spec.?proxy.?pgBouncer.hasValue() ? ["pgBouncer"] : []'
    replicasPath: .spec.proxy.$(component).replicas
    defaultReplicas: 1
    effectiveReplicas: 'self.spec.?shutdown.orValue(false) ? 0 : replicas'
    statusReplicas: self.?status.?proxy.?pgBouncer.?replicas
    selector: '{"postgres-operator.crunchydata.com/cluster": self.metadata.name, "postgres-operator.crunchydata.com/role": "pgbouncer"}'
