{{- if include "scalebridge.inServedCluster" . }}
# Bind this to whoever scrapes /metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:metrics-reader
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
{{- end }}
