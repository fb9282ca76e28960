resources:
- web.yaml
configurations:
- openshift.yaml
