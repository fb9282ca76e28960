apiVersion: builtin
kind: PatchTransformer
metadata: {name: image}
target: {kind: DeploymentConfig}
patch: |
  - {op: replace, path: /spec/template/spec/containers/0/image, value: "web:edge"}
