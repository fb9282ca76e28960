object:
  apiVersion: clickhouse.altinity.com/v1
  kind: ClickHouseInstallation
  metadata: {name: metrics}
  spec:
    configuration:
      zookeeper:
        nodes: [{host: keeper}]
      clusters:
      - name: main
        layout: {shardsCount: 3, replicasCount: 2}
      - name: scratch
pods:
- {count: 6, labels: {clickhouse.altinity.com/app: chop, clickhouse.altinity.com/chi: metrics, clickhouse.altinity.com/cluster: main}}
- {count: 1, labels: {clickhouse.altinity.com/app: chop, clickhouse.altinity.com/chi: metrics, clickhouse.altinity.com/cluster: scratch}}
cases:
- {component: main, replicas: 2, statusReplicas: 2, podsPerReplica: 3, min: 1, selector: "clickhouse.altinity.com/chi=metrics,clickhouse.altinity.com/cluster=main"}
- {component: scratch, replicas: 1, statusReplicas: 1, min: 1, selector: "clickhouse.altinity.com/chi=metrics,clickhouse.altinity.com/cluster=scratch"}
- {component: main, set: {/spec/configuration/clusters/0/layout/shards: [{replicasCount: 3}]}, error: "it has: scratch"}
