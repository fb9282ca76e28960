apiVersion: v1
kind: Service
metadata:
  name: beside
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: train
spec:
  workerGroupSpecs:
  - groupName: cpu
    replicas: 4
  - groupName: gpu
    replicas: 1
    minReplicas: 1
    maxReplicas: 8
