apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:guard
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
rules:
# The guard reads the same metrics as the HorizontalPodAutoscaler, whose names are not known in advance.
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [list]
- apiGroups: [custom.metrics.k8s.io, external.metrics.k8s.io]
  resources: ["*"]
  verbs: [get, list]
---
{{ include "scalebridge.clusterRoleBinding" (list . "scalebridge:guard") }}
