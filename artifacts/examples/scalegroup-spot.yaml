# Runs on spot nodes while there are any. What fails to start there goes to on-demand nodes, and comes back later.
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
      # Use the label, and add the toleration, that your spot nodes have.
      nodeSelector: {example.com/capacity-type: spot}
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
  policy: Priority
  replicas: 4
  overflowAfter: 2m
  members:
  - name: spot
    targetRef: {apiVersion: apps/v1, kind: Deployment, name: web-spot}
  - name: on-demand
    targetRef: {apiVersion: apps/v1, kind: Deployment, name: web-on-demand}
    minReplicas: 1
