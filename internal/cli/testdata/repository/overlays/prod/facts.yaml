source: {kind: DeploymentConfig, name: web, fieldPath: spec.selector.app}
targets:
- select: {kind: ConfigMap}
  fieldPaths: [data.app]
