object:
  apiVersion: planetscale.com/v2
  kind: VitessCluster
  metadata: {name: shop}
  spec:
    cells:
    - name: east
      gateway: {replicas: 3}
    - name: west
pods:
- {count: 3, labels: {planetscale.com/cluster: shop, planetscale.com/cell: east, planetscale.com/component: vtgate}}
- {count: 2, labels: {planetscale.com/cluster: shop, planetscale.com/cell: west, planetscale.com/component: vtgate}}
- {count: 1, labels: {planetscale.com/cluster: shop, planetscale.com/cell: east, planetscale.com/component: vtctld}}
cases:
- {component: east, replicas: 3, statusReplicas: 3, selector: "planetscale.com/cell=east,planetscale.com/cluster=shop,planetscale.com/component=vtgate"}
- {component: west, replicas: 2, statusReplicas: 2, selector: "planetscale.com/cell=west,planetscale.com/cluster=shop,planetscale.com/component=vtgate"}
- {component: east, set: {/spec/cells/0/gateway/autoscaler: {maxReplicas: 5}}, error: "it has: west"}
