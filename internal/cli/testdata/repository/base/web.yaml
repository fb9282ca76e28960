apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata:
  name: web
spec:
  replicas: 1
  selector:
    app: web
  strategy:
    type: Rolling
    rollingParams:
      maxSurge: 1
      maxUnavailable: 0
  triggers:
  - type: ConfigChange
  - type: ImageChange
    imageChangeParams:
      automatic: true
      containerNames: [app]
      from: {kind: ImageStreamTag, name: "web:dev"}
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - name: app
        image: web:dev
        env:
        - {name: DEBUG, value: "1"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: facts
data: {app: unknown, count: unknown}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: web}
  maxReplicas: 9
