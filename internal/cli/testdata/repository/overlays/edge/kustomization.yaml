resources:
- ../../base
components:
- ../../components/fast
transformers:
- image.yaml
vars:
- name: APP
  objref: {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: web}
  fieldref: {fieldpath: spec.selector.app}
patches:
- target: {kind: HorizontalPodAutoscaler}
  patch: '[{"op": "replace", "path": "/spec/scaleTargetRef", "value": {"apiVersion": "apps.openshift.io/v1", "kind": "DeploymentConfig", "name": "web"}}]'
- target: {name: web, kind: DeploymentConfig|StatefulSet}
  patch: '[{"op": "add", "path": "/metadata/labels", "value": {"edge": "x"}}, {"op": "add", "path": "/metadata/annotations/app", "value": "$(APP)"}]'
