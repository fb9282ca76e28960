resources:
- ../../base
patchesStrategicMerge:
- web.yaml
- |-
  apiVersion: apps.openshift.io/v1
  kind: DeploymentConfig
  metadata: {name: web}
  spec: {minReadySeconds: 5, triggers: [{type: ConfigChange}]}
patchesJson6902:
- target: {group: apps.openshift.io, version: v1, kind: DeploymentConfig, name: web}
  path: labels.json
