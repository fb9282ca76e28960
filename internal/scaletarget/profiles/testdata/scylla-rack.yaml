object:
  apiVersion: scylla.scylladb.com/v1
  kind: ScyllaCluster
  metadata: {name: events}
  spec:
    version: 2025.1.2
    datacenter:
      name: east
      racks:
      - {name: a, members: 3, storage: {capacity: 10Gi}}
      - {name: b, members: 2, storage: {capacity: 10Gi}}
  status:
    racks:
      a: {members: 3, readyMembers: 3}
      b: {members: 2, readyMembers: 2}
pods:
- {count: 3, labels: {app: scylla, scylla/cluster: events, scylla/datacenter: east, scylla/rack: a}}
- {count: 2, labels: {app: scylla, scylla/cluster: events, scylla/datacenter: east, scylla/rack: b}}
cases:
- {component: a, replicas: 3, statusReplicas: 3, selector: "app=scylla,scylla/cluster=events,scylla/rack=a"}
- {component: b, replicas: 2, statusReplicas: 2, selector: "app=scylla,scylla/cluster=events,scylla/rack=b"}
- {component: c, error: "it has: a, b"}
