# What an administrator adds, once, for the kind of pipeline-crd.yaml: a profile and the server's rights.
apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: pipeline-stage
spec:
  group: example.com
  kind: Pipeline
  mapping:
    replicasPath: .spec.stages[?(@.name=="$(component)")].workers
    defaultReplicas: "1"
    selector: '{"example.com/pipeline": self.metadata.name, "example.com/stage": component}'
    maxReplicas: self.spec.stages.filter(s, s.name == component)[0].?maxWorkers
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:pipelines
  labels:
    scalebridge.dev/aggregate-to-targets: "true"
rules:
- apiGroups: [example.com]
  resources: [pipelines]
  verbs: [get, list, watch, patch]
