object:
  apiVersion: redis.redis.opstreelabs.in/v1beta2
  kind: RedisReplication
  metadata: {name: cache}
  spec:
    clusterSize: 3
    kubernetesConfig: {image: "redis:7"}
  status: {masterNode: cache-0}
pods:
- {count: 1, labels: {app: cache, redis_setup_type: replication, role: replication, redis-role: master}}
- {count: 2, labels: {app: cache, redis_setup_type: replication, role: replication, redis-role: slave}}
cases:
- {replicas: 3, statusReplicas: 3, min: 1, selector: "app=cache,redis_setup_type=replication,role=replication"}
