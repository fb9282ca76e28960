# What -record stores: objects of every kind, which between them come to use every field.
apiVersion: apps/v1
kind: Deployment
metadata: {name: workers}
spec:
  replicas: 2
  selector: {matchLabels: {app: workers}}
  template:
    metadata: {labels: {app: workers}}
    spec: {containers: [{name: app, image: "app:1"}]}
---
apiVersion: apps.scalebridge.dev/v1
kind: DeploymentConfig
metadata: {name: web, labels: {team: shop}}
spec:
  replicas: 2
  minReplicas: 1
  maxReplicas: 9
  rolloutGuard: Observe
  minReadySeconds: 1
  revisionHistoryLimit: 4
  strategy:
    type: Rolling
    rollingParams:
      maxSurge: 50%
      maxUnavailable: 1
      post: {failurePolicy: Ignore, execNewPod: {containerName: app, command: [warm], env: [{name: A, value: b}]}}
  triggers:
  - type: ConfigChange
  - type: ImageChange
    imageChangeParams: {automatic: true, containerNames: [app], from: {kind: ImageStreamTag, name: "app:1"}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {cpu: 200m}}}]}
---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: manual, annotations: {scalebridge.dev/max-replicas: "3"}}
spec:
  replicas: 0
  triggers: []
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: manual}}
    spec: {containers: [{name: app, image: "app:1"}]}
---
apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata: {name: recorded}
spec:
  group: example.com
  kind: Widget
  mapping:
    replicasPath: .spec.replicas
    defaultReplicas: "1"
    statusReplicas: self.status.replicas
    selector: self.spec.selector
    maxReplicas: "20"
    minReplicas: "0"
    revisionLabels: [pod-template-hash]
    alsoSet: [{path: .spec.paused, value: replicas == 0}]
    effectiveReplicas: replicas
    podsPerReplica: "2"
    allowedReplicas: replicas != 13
    components: '["front", "sum"]'
    scaleDown: Deny
    safeToScaleDown: has(self.spec.stateless)
  variants:
  - {components: [sum], mapping: {replicasExpression: self.spec.replicas + 1}}
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: web}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: workers}
  minReplicas: 1
  maxReplicas: 9
  scaleDown: Deny
  rolloutGuard: Enabled
  externalChanges: Accept
---
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata: {name: web}
spec:
  policy: Weighted
  replicas: 2
  maxReplicas: 9
  selector: {matchLabels: {app: workers}}
  members:
  - {name: here, targetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: web}, weight: 2, minReplicas: 1, maxReplicas: 8}
---
# A count in pods, which the server starts.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: mapped}
spec: {replicas: 0, paused: true, selector: app=mapped}
status: {replicas: 0}
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: mapped, annotations: {scalebridge.dev/adopted-for: gone}}
spec:
  targetRef: {apiVersion: example.com/v1, kind: Widget, name: mapped}
  profile: recorded
  component: front
  mapping: {maxReplicas: "10"}
  unit: Pods
  initialReplicas: 4
  externalChanges: Revert
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: paired}
spec: {replicas: 1, paused: false, selector: app=paired}
status: {replicas: 1}
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: paired}
spec:
  targetRef: {apiVersion: example.com/v1, kind: Widget, name: paired}
  profile: recorded
  component: front
  unit: Replicas
---
# A canary under which the guard holds the HPA back.
apiVersion: apps/v1
kind: Deployment
metadata: {name: held}
spec:
  replicas: 4
  selector: {matchLabels: {app: held}}
  template:
    metadata: {labels: {app: held}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: held-canary}
spec:
  replicas: 4
  selector: {matchLabels: {app: held, canary: "true"}}
  template:
    metadata: {labels: {app: held, canary: "true"}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: held}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: held}
  rolloutGuard: Enabled
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: held}
spec:
  scaleTargetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: held}
  maxReplicas: 7
  behavior: {}
  metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
---
# One under which it only would.
apiVersion: apps/v1
kind: Deployment
metadata: {name: observed}
spec:
  replicas: 4
  selector: {matchLabels: {app: observed}}
  template:
    metadata: {labels: {app: observed}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: observed-canary}
spec:
  replicas: 4
  selector: {matchLabels: {app: observed, canary: "true"}}
  template:
    metadata: {labels: {app: observed, canary: "true"}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: observed}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: observed}
  rolloutGuard: Observe
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: observed}
spec:
  scaleTargetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: observed}
  maxReplicas: 7
  behavior: {}
  metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
---
# One whose pods are all warming up.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cold}
spec:
  replicas: 1
  selector: {matchLabels: {app: cold}}
  template:
    metadata: {labels: {app: cold}, annotations: {scalebridge.dev/warmup: 1h}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: cold-canary}
spec:
  replicas: 1
  selector: {matchLabels: {app: cold, canary: "true"}}
  template:
    metadata: {labels: {app: cold, canary: "true"}, annotations: {scalebridge.dev/warmup: 1h}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: cold}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: cold}
  rolloutGuard: Enabled
---
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata: {name: cold}
spec:
  members:
  - {name: cold, targetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: cold}}
---
# A member whose pods never start overflows, and another is deleted.
apiVersion: apps/v1
kind: Deployment
metadata: {name: spot}
spec:
  replicas: 1
  selector: {matchLabels: {app: spot}}
  template:
    metadata: {labels: {app: spot}}
    spec: {containers: [{name: app, image: "app:held", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: on-demand}
spec:
  replicas: 0
  selector: {matchLabels: {app: on-demand}}
  template:
    metadata: {labels: {app: on-demand}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gone}
spec:
  replicas: 0
  selector: {matchLabels: {app: gone}}
  template:
    metadata: {labels: {app: gone}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata: {name: overflow}
spec:
  policy: Priority
  replicas: 3
  minReplicas: 1
  rolloutGuard: Disabled
  overflowAfter: 2s
  members:
  - {name: spot, targetRef: {apiVersion: apps/v1, kind: Deployment, name: spot}}
  - {name: on-demand, targetRef: {apiVersion: apps/v1, kind: Deployment, name: on-demand}, minActiveReplicas: 1}
  - {name: gone, targetRef: {apiVersion: apps/v1, kind: Deployment, name: gone}}
---
# A move that waits for pods which never start.
apiVersion: apps/v1
kind: Deployment
metadata: {name: from}
spec:
  replicas: 4
  selector: {matchLabels: {app: from}}
  template:
    metadata: {labels: {app: from}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: to}
spec:
  replicas: 0
  selector: {matchLabels: {app: to}}
  template:
    metadata: {labels: {app: to}}
    spec: {containers: [{name: app, image: "app:held", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata: {name: move}
spec:
  replicas: 4
  maxUnavailable: 25%
  members:
  - {name: from, targetRef: {apiVersion: apps/v1, kind: Deployment, name: from}}
  - {name: to, targetRef: {apiVersion: apps/v1, kind: Deployment, name: to}, weight: 0}
---
# A cluster that is not registered.
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata: {name: remote}
spec:
  policy: Observe
  members:
  - {name: far, targetRef: {apiVersion: apps/v1, kind: Deployment, name: far}, cluster: east}
  mirrorTo: {apiVersion: apps/v1, kind: Deployment, name: sum, cluster: west}
---
# What the server keeps records of in the host: a canary that is guarded in place, a hold, and Knative's Revisions.
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {scalebridge.dev/guard: enabled, scalebridge.dev/knative: retire}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: canary, namespace: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: web, canary: "true"}}
  template:
    metadata: {labels: {app: web, canary: "true"}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 100Mi}}}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 40
  behavior: {}
  metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sale, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: sale}}
  template:
    metadata: {labels: {app: sale}}
    spec: {containers: [{name: app, image: "app:1", resources: {requests: {memory: 1Gi}}}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: sale, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sale}
  maxReplicas: 9
  metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
---
apiVersion: policy.scalebridge.dev/v1
kind: ScaleHold
metadata: {name: sale, namespace: shop}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: sale}
  minReplicas: 3
  freeze: Decreases
  from: "2020-01-01T00:00:00Z"
  until: "2120-01-01T00:00:00Z"
  reason: winter sale
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: revisions.serving.knative.dev}
spec:
  group: serving.knative.dev
  scope: Namespaced
  names: {plural: revisions, kind: Revision}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podautoscalers.autoscaling.internal.knative.dev}
spec:
  group: autoscaling.internal.knative.dev
  scope: Namespaced
  names: {plural: podautoscalers, kind: PodAutoscaler}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
