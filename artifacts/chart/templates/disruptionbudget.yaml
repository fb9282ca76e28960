{{- if gt (include "scalebridge.replicas" . | int) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scalebridge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # While etcd is down no replica is ready, and that must not stop a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "scalebridge.selector" . | nindent 6 }}
{{- end }}
