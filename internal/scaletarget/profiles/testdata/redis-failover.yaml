object:
  apiVersion: databases.spotahome.com/v1
  kind: RedisFailover
  metadata: {name: cache}
  spec:
    redis: {replicas: 2}
    sentinel: {replicas: 3}
pods:
- {count: 2, labels: {app.kubernetes.io/name: cache, app.kubernetes.io/component: redis, app.kubernetes.io/part-of: redis-failover}}
- {count: 3, labels: {app.kubernetes.io/name: cache, app.kubernetes.io/component: sentinel, app.kubernetes.io/part-of: redis-failover}}
cases:
- {component: redis, replicas: 2, statusReplicas: 2, min: 1, selector: "app.kubernetes.io/component=redis,app.kubernetes.io/name=cache,app.kubernetes.io/part-of=redis-failover"}
- {component: redis, set: {/spec/redis/replicas: 0}, replicas: 3, statusReplicas: 2, min: 1, selector: "app.kubernetes.io/component=redis,app.kubernetes.io/name=cache,app.kubernetes.io/part-of=redis-failover"}
