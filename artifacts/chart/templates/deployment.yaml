{{- if not (include "scalebridge.members" .) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scalebridge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
spec:
  replicas: {{ include "scalebridge.replicas" . }}
  strategy:
    {{- if not (include "scalebridge.embeddedEtcd" .) }}
    type: RollingUpdate
    {{- /* On the host's network a surge pod may find no node with a free port. */}}
    rollingUpdate:
      maxUnavailable: {{ .Values.hostNetwork | ternary 1 0 }}
      maxSurge: 1
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "scalebridge.selector" . | nindent 6 }}
  template:
    {{- include "scalebridge.pod" . | nindent 4 }}
{{- end }}
