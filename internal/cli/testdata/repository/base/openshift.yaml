replicas:
- {kind: DeploymentConfig, path: spec/replicas}
commonLabels:
- {kind: DeploymentConfig, group: apps.openshift.io, path: spec/selector, create: true}
- {kind: DeploymentConfig, group: apps.openshift.io, path: spec/template/metadata/labels, create: true}
