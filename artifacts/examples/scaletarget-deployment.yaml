# Passes the Scale of the Deployment "web" through, which adds bounds, a history and the rollout guard.
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata:
  name: web
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 20
