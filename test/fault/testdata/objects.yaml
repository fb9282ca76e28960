# What -record stores: one object of every kind, each using as many fields as it can.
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
    revisionLabels: [pod-template-hash]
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
