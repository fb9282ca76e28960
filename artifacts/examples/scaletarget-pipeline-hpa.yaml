# Autoscales the ScaleTarget of scaletarget-pipeline.yaml.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: video-encode
spec:
  scaleTargetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: video-encode}
  minReplicas: 1
  maxReplicas: 10
  metrics:
  - type: Resource
    resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
