{{- if include "scalebridge.inServedCluster" . }}
{{- /* In templates, and not in crds, so that Helm upgrades it. Deleting it would delete every hold, so an uninstall keeps it. */}}
{{- $definition := .Files.Get "definitions/policy.scalebridge.dev_scaleholds.yaml" | fromYaml }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $definition.metadata.name }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  {{- toYaml $definition.spec | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:holds
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
rules:
- apiGroups: [policy.scalebridge.dev]
  resources: [scaleholds]
  verbs: [list, watch]
- apiGroups: [policy.scalebridge.dev]
  resources: [scaleholds/status]
  verbs: [update]
---
{{ include "scalebridge.clusterRoleBinding" (list . "scalebridge:holds") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scalehold-view
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [policy.scalebridge.dev]
  resources: [scaleholds, scaleholds/status]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scalehold-edit
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [policy.scalebridge.dev]
  resources: [scaleholds]
  verbs: [create, update, patch, delete, deletecollection]
{{- end }}
