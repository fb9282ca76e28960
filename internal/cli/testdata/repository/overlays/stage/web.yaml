apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata:
  name: web
spec:
  replicas: 2
  strategy:
    type: Recreate
    rollingParams: null
  template:
    spec:
      containers:
      - name: app
        image: web:stage
