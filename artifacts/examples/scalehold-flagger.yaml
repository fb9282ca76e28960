# For a Flagger Canary on the Deployment web, with an autoscalerRef.
# The canary is as large as the primary before it gets traffic...
apiVersion: policy.scalebridge.dev/v1
kind: ScaleHold
metadata:
  name: web-canary
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicasOf: {apiVersion: apps/v1, kind: Deployment, name: web-primary}
---
# ...and the primary is as large as the canary when the traffic returns.
apiVersion: policy.scalebridge.dev/v1
kind: ScaleHold
metadata:
  name: web-primary
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web-primary}
  minReplicasOf: {apiVersion: apps/v1, kind: Deployment, name: web}
