apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: redis-failover
  annotations:
    scalebridge.dev/resource: redisfailovers
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The component redis of a RedisFailover. The count includes the master.
    scalebridge.dev/tested-on: source and CRD at spotahome/redis-operator@632aa3d
spec:
  group: databases.spotahome.com
  kind: RedisFailover
  mapping:
    components: '["redis"]'
    replicasPath: .spec.$(component).replicas
    defaultReplicas: 3
    effectiveReplicas: 'replicas > 0 ? replicas : 3'
    minReplicas: 1
    selector: '{"app.kubernetes.io/name": self.metadata.name, "app.kubernetes.io/component": "redis", "app.kubernetes.io/part-of": "redis-failover"}'
    # The pod that goes may be the master, with writes that no replica has yet.
    scaleDown: Deny
