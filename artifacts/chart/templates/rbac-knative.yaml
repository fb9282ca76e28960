{{- if include "scalebridge.inServedCluster" . }}
{{- if (.Values.knative).enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:knative
  {{- include "scalebridge.partMetadata" . | nindent 2 }}
rules:
- apiGroups: [serving.knative.dev]
  resources: [revisions]
  verbs: [get, list, watch]
# One that has given up holds the count at 0. Knative replaces it.
- apiGroups: [autoscaling.internal.knative.dev]
  resources: [podautoscalers]
  verbs: [get, delete]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments/scale]
  verbs: [get, update]
# The stable window.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [config-autoscaler]
  verbs: [get]
---
{{ include "scalebridge.clusterRoleBinding" (list . "scalebridge:knative") }}
{{- else if .Release.IsUpgrade }}
{{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}
{{- if hasKey (.metadata.labels | default dict) "scalebridge.dev/retired-revision" }}
{{- fail (printf "knative.enabled=false would leave the retired Revision %s/%s unable to come back. First run `kubectl label namespaces --all scalebridge.dev/knative-`, and wait for the server to restore it" .data.namespace .data.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
