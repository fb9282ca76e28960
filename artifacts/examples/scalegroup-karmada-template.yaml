# On a Karmada control plane: each member cluster's HPA scales its own copy of "web", and the
# template's count follows their sum. To scale the template by hand, delete the ScaleGroup first.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    # Members keep their own counts. Without this the sum, which includes a rollout's surge, would be fed back to them.
    resourcetemplate.karmada.io/retain-replicas: "true"
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: nginx
        resources:
          requests: {cpu: 200m}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 1
  maxReplicas: 10
  metrics:
  - type: Resource
    resource:
      name: cpu
      target: {type: Utilization, averageUtilization: 50}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: web
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: web}
  - {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: web}
  placement:
    clusterAffinity:
      clusterNames: [member1, member2]
    # Equal weights: Karmada withdraws a workload from a cluster whose share rounds to 0.
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}
---
# The sum of what the members report, from their Deployments and not from their HPAs.
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata:
  name: web-members
spec:
  targetRef: {apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, name: web-deployment}
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata:
  name: web-template
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  # One for each cluster. A lower sum, such as that of members which were scaled to 0, is refused.
  minReplicas: 2
---
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata:
  name: web
spec:
  policy: Observe
  members:
  - name: members
    targetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: web-members}
  mirrorTo: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: web-template}
