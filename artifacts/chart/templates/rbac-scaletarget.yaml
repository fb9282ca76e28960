{{- if include "scalebridge.inServedCluster" . }}
{{- $api := include "scalebridge.api" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:targets
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      scalebridge.dev/aggregate-to-targets: "true"
---
{{ include "scalebridge.clusterRoleBinding" (list . "scalebridge:targets") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- /* With two names, a server that still has the API keeps its rights while one without it is refused. */}}
  name: scalebridge:{{ if $api }}built-in{{ else }}in-place{{ end }}-targets
  annotations:
    {{- include "scalebridge.pruneLast" . | nindent 4 }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
    scalebridge.dev/aggregate-to-targets: "true"
rules:
{{- range $name, $access := mergeOverwrite (.Files.Get "built-in-targets.yaml" | fromYaml) .Values.targets }}
{{- $resource := splitList "." $name | first }}
{{- $group := splitList "." $name | rest | join "." }}
{{- if and (eq $group "apps.scalebridge.dev") (not (include "scalebridge.deploymentConfigs" $)) }}{{ continue }}{{ end }}
{{- if ne $access "None" }}
- apiGroups: [{{ quote $group }}]
  resources: [{{ $resource }}]
  verbs: [get{{ if $api }}, list, watch{{ if eq $access "Patch" }}, patch{{ end }}{{ end }}]
{{- end }}
{{- if has $access (list "Patch" "Scale") }}
- apiGroups: [{{ quote $group }}]
  resources: [{{ $resource }}/scale]
  verbs: [get, update]
{{- end }}
{{- end }}
{{- if $api }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scaletarget-view
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [scalebridge.dev]
  resources: [scaletargets, scaletargets/scale, scaletargets/status]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scaletarget-edit
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [scalebridge.dev]
  resources: [scaletargets]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [scalebridge.dev]
  resources: [scaletargets/scale]
  verbs: [update, patch]
{{- end }}
{{- end }}
