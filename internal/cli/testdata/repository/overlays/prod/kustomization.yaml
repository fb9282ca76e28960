resources:
- ../../base
commonLabels:
  stage: prod
replicas:
- {name: web, count: 20}
patches:
# The release pipeline edits this.
- target:
    group: apps.openshift.io
    version: v1
    kind: DeploymentConfig
    name: web
  patch: |-
    - op: replace
      path: /spec/template/spec/containers/0/image
      value: web:prod
    - op: replace
      path: /spec/strategy/rollingParams/maxSurge
      value: 50%
    - op: add
      path: /spec/strategy/rollingParams/timeoutSeconds
      value: 90
    - op: replace
      path: /spec/triggers/1/imageChangeParams/from/name
      value: web:prod
replacements:
- path: facts.yaml
- source: {kind: ConfigMap, name: facts, fieldPath: metadata.name}
  targets:
  - select: {kind: DeploymentConfig}
    fieldPaths: [spec.selector.facts, spec.template.metadata.labels.facts]
    options: {create: true}
