# An application as OpenShift 3 wrote it. kubectl refuses this file; `kubectl scalebridge migrate` mends it.
apiVersion: v1
kind: DeploymentConfig
metadata:
  name: shop
spec:
  selector:
    app: shop
  strategy:
    type: Rolling
    rollingParams:
      maxSurge: 50% # there is room at night
      pre:
        failurePolicy: Abort
        execNewPod:
          command: ["true"]
  template:
    metadata:
      labels:
        app: shop
    spec:
      containers:
      - name: shop
        image: nginxinc/nginx-unprivileged:1.27
        resources:
          requests:
            cpu: 200m
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector:
    deploymentconfig: shop # a label that the template does not show
  ports:
  - port: 8080
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: shop
spec:
  scaleTargetRef:
    apiVersion: v1
    kind: DeploymentConfig
    name: shop
  maxReplicas: 10
  targetCPUUtilizationPercentage: 50
