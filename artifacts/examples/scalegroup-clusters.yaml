# Workers fill this cluster up to 4, and overflow into the cluster "east". It needs a Deployment
# "worker" in both, and the Secret "cluster-east" in the server's namespace.
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata:
  name: worker
spec:
  policy: Priority
  members:
  - name: here
    targetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
    maxReplicas: 4
  - name: east
    cluster: east
    targetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: worker
spec:
  scaleTargetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleGroup, name: worker}
  minReplicas: 1
  maxReplicas: 20
  metrics:
  # An HPA cannot see the other cluster's pods, and this kind of metric needs none.
  - type: External
    external:
      metric: {name: queue_length}
      target: {type: AverageValue, averageValue: "10"}
