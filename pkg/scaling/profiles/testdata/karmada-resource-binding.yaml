object:
  apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata: {name: web-deployment}
  spec:
    resource: {apiVersion: apps/v1, kind: Deployment, name: web}
  status:
    aggregatedStatus:
    - {clusterName: east, status: {replicas: 3}}
    - {clusterName: west, status: {}}
    - {clusterName: new}
cases:
- {component: east, replicas: 3, statusReplicas: 3, selector: scalebridge.dev/member-cluster=east}
- {component: west, replicas: 0, statusReplicas: 0, selector: scalebridge.dev/member-cluster=west}
- {component: new, error: "no such key: new"}
- {component: north, error: "east, new, west"}
