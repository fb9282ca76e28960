apiVersion: v1
kind: DeploymentConfig
metadata:
  name: {{ app_name }}
spec:
  template:
    metadata:
      labels: {app: web}
