{{- if and (include "scalebridge.singleServer" .) (not .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: scalebridge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  {{- include "scalebridge.claimSpec" . | nindent 2 }}
{{- end }}
