object:
  apiVersion: apps.emqx.io/v2beta1
  kind: EMQX
  metadata: {name: broker}
  spec:
    image: emqx/emqx:5.8
    coreTemplate:
      spec: {replicas: 2}
    replicantTemplate:
      spec: {replicas: 3}
  status:
    coreNodesStatus: {replicas: 2, readyReplicas: 2}
    replicantNodesStatus: {replicas: 3, readyReplicas: 3}
pods:
- {count: 3, labels: {apps.emqx.io/instance: broker, apps.emqx.io/db-role: replicant, apps.emqx.io/pod-template-hash: 6d5f7c}}
- {count: 2, labels: {apps.emqx.io/instance: broker, apps.emqx.io/db-role: core, apps.emqx.io/pod-template-hash: 84b9cd}}
cases:
- {component: replicant, replicas: 3, statusReplicas: 3, min: 1, selector: "apps.emqx.io/db-role=replicant,apps.emqx.io/instance=broker"}
- {component: core, replicas: 2, statusReplicas: 2, min: 1, selector: "apps.emqx.io/db-role=core,apps.emqx.io/instance=broker"}
- {component: replicants, error: "it has: core, replicant"}
