apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: percona-pgbouncer
  annotations:
    scalebridge.dev/resource: perconapgclusters
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The component pgBouncer of a PerconaPGCluster, not the database.
    scalebridge.dev/tested-on: source and CRD at percona/percona-postgresql-operator@adafb34
spec:
  group: pgv2.percona.com
  kind: PerconaPGCluster
  mapping:
    # Without its section the pooler is off, and a write would switch it on.
    components: 'self.spec.?proxy.?pgBouncer.hasValue() ? ["pgBouncer"] : []'
    replicasPath: .spec.proxy.$(component).replicas
    defaultReplicas: 1
    effectiveReplicas: 'self.spec.?pause.orValue(false) ? 0 : replicas'
    statusReplicas: self.?status.?pgbouncer.?size
    selector: '{"postgres-operator.crunchydata.com/cluster": self.metadata.name, "postgres-operator.crunchydata.com/role": "pgbouncer"}'
    # At 0 the operator removes the pooler's Service too.
    minReplicas: 1
