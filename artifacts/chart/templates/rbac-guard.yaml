{{- if include "scalebridge.inServedCluster" . }}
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
# Where a custom resource keeps its count.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get]
# Whether KEDA has only paused a workload whose HPA has gone, in which case a kept count is not given back.
- apiGroups: [keda.sh]
  resources: [scaledobjects]
  verbs: [get]
---
{{ include "scalebridge.clusterRoleBinding" (list . "scalebridge:guard") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: scalebridge:guard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
rules:
# The windows and debts of the workloads that are guarded in place, the kept counts that may be given back, and the identity of the store.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, delete]
---
{{ include "scalebridge.roleBinding" (list . "scalebridge:guard") }}
{{- end }}
