apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: DeploymentConfig}
  patch: |
    - op: replace
      path: /spec/strategy
      value: {type: Rolling, rollingParams: {maxSurge: 100%, timeoutSeconds: 60}}
