apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: redis-cluster-role
  annotations:
    scalebridge.dev/resource: redisclusters
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The leader or follower pods of a RedisCluster. A write overrides clusterSize for that role.
    scalebridge.dev/tested-on: source and CRD at OT-CONTAINER-KIT/redis-operator@5dd04e1
spec:
  group: redis.redis.opstreelabs.in
  kind: RedisCluster
  mapping:
    components: '["follower", "leader"]'
    defaultReplicas: self.spec.clusterSize
    selector: '{"app": self.metadata.name + "-" + component, "redis_setup_type": "cluster", "role": component}'
    # Leaders hold the slots, and after a failover so does a follower's pod.
    scaleDown: Deny
  variants:
  - components: [leader]
    mapping:
      replicasPath: .spec.redisLeader.replicas
  - components: [follower]
    mapping:
      replicasPath: .spec.redisFollower.replicas
