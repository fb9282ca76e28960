{{- if include "scalebridge.inServedCluster" . }}
{{- if include "scalebridge.api" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: scalebridge:member-clusters
  namespace: {{ .Release.Namespace }}
  {{- include "scalebridge.partMetadata" . | nindent 2 }}
rules:
# The kubeconfigs of member clusters.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, watch]
---
{{ include "scalebridge.roleBinding" (list . "scalebridge:member-clusters") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scalegroup-view
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [scalebridge.dev]
  resources: [scalegroups, scalegroups/scale, scalegroups/status]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scalegroup-edit
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [scalebridge.dev]
  resources: [scalegroups, scalegroups/scale]
  verbs: [create, update, patch, delete, deletecollection]
{{- end }}
{{- end }}
