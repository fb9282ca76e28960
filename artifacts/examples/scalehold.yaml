# At least 12 replicas of the Deployment web until the sale ends, whatever its HPA asks for.
apiVersion: policy.scalebridge.dev/v1
kind: ScaleHold
metadata:
  name: sale
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 12
  until: "2030-01-02T06:00:00Z"
  reason: winter sale
