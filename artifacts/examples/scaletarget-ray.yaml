# Autoscales the worker group "gpu" of the RayCluster "train". The built-in profile is chosen by the kind.
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata:
  name: gpu-workers
spec:
  targetRef: {apiVersion: ray.io/v1, kind: RayCluster, name: train}
  component: gpu
  # An apply of the RayCluster replaces its whole list of groups, and with it the count.
  externalChanges: Revert
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gpu-workers
spec:
  scaleTargetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: gpu-workers}
  minReplicas: 1
  maxReplicas: 10
  metrics:
  - type: Resource
    resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
