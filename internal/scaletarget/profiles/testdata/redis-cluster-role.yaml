object:
  apiVersion: redis.redis.opstreelabs.in/v1beta2
  kind: RedisCluster
  metadata: {name: cache}
  spec:
    clusterSize: 3
    kubernetesConfig: {image: "redis:7"}
    redisFollower: {replicas: 6}
  status: {readyLeaderReplicas: 3, readyFollowerReplicas: 6}
pods:
- {count: 6, labels: {app: cache-follower, redis_setup_type: cluster, role: follower}}
- {count: 3, labels: {app: cache-leader, redis_setup_type: cluster, role: leader}}
cases:
- {component: follower, replicas: 6, statusReplicas: 6, selector: "app=cache-follower,redis_setup_type=cluster,role=follower"}
- {component: leader, replicas: 3, statusReplicas: 3, selector: "app=cache-leader,redis_setup_type=cluster,role=leader"}
- {component: master, error: "it has: follower, leader"}
