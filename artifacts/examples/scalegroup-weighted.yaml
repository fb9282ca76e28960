# One HPA over two pools. Of every three replicas, two run on demand and one on spot nodes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-on-demand
spec:
  selector:
    matchLabels: {app: web, pool: on-demand}
  template:
    metadata:
      labels: {app: web, pool: on-demand}
    spec:
      containers:
      - name: web
        image: nginx
        resources:
          requests: {cpu: 200m}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-spot
spec:
  selector:
    matchLabels: {app: web, pool: spot}
  template:
    metadata:
      labels: {app: web, pool: spot}
    spec:
      # Add your cluster's nodeSelector and toleration for spot nodes here.
      containers:
      - name: web
        image: nginx
        resources:
          requests: {cpu: 200m}
---
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata:
  name: web
spec:
  policy: Weighted
  members:
  - name: on-demand
    targetRef: {apiVersion: apps/v1, kind: Deployment, name: web-on-demand}
    weight: 2
    minReplicas: 1
  - name: spot
    targetRef: {apiVersion: apps/v1, kind: Deployment, name: web-spot}
    weight: 1
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleGroup, name: web}
  minReplicas: 2
  maxReplicas: 30
  metrics:
  - type: Resource
    resource:
      name: cpu
      target: {type: Utilization, averageUtilization: 50}
