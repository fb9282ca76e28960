kind: DeploymentConfig
replicas: 2
