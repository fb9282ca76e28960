apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: redis-replication
  annotations:
    scalebridge.dev/resource: redisreplications
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: A RedisReplication. The count includes the master.
    scalebridge.dev/tested-on: source and CRD at OT-CONTAINER-KIT/redis-operator@5dd04e1
spec:
  group: redis.redis.opstreelabs.in
  kind: RedisReplication
  mapping:
    replicasPath: .spec.clusterSize
    selector: '{"app": self.metadata.name, "redis_setup_type": "replication", "role": "replication"}'
    minReplicas: 1
    # The pod that goes may be the master, with writes that no replica has yet.
    scaleDown: Deny
