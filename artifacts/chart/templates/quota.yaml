{{- if hasPrefix "system-" (.Values.priorityClassName | default "") }}
# GKE admits a pod of a system priority class only where a quota covers that class. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: scalebridge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
spec:
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [{{ quote .Values.priorityClassName }}]
{{- end }}
