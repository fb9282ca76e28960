# A Deployment whose HorizontalPodAutoscaler goes through a ScaleTarget, so that the surge pods of
# a rolling update do not raise its count. Memory is the metric that they would inflate.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  selector:
    matchLabels: {app: checkout}
  strategy:
    rollingUpdate: {maxSurge: 50%, maxUnavailable: 0}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      containers:
      - name: app
        image: nginx:1.27
        resources:
          requests: {cpu: 200m, memory: 100Mi}
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata:
  name: checkout
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  # Observe would only report what the guard would hold back.
  rolloutGuard: Enabled
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: checkout
spec:
  scaleTargetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: checkout}
  minReplicas: 8
  maxReplicas: 40
  metrics:
  - type: Resource
    resource:
      name: cpu
      target: {type: Utilization, averageUtilization: 50}
  - type: Resource
    resource:
      name: memory
      target: {type: Utilization, averageUtilization: 85}
