{{- $labels := merge (include "scalebridge.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: scalebridge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "scalebridge.selector" . | nindent 6 }}
  endpoints:
  - port: https
    scheme: https
    # The label "namespace" is that of the object reported, not the server's.
    honorLabels: true
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig:
      serverName: scalebridge.{{ .Release.Namespace }}.svc
      ca:
        secret:
          name: {{ .Values.tls.existingSecret | default "scalebridge-tls" | quote }}
          key: ca.crt
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: scalebridge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- $alerts := .Files.Get "alerts.yaml" | fromYaml }}
  {{- with $base := .Values.monitoring.runbookBaseURL }}
  {{- range (first $alerts.groups).rules }}
  {{- if .annotations.runbook_url }}
  {{- $_ := set .annotations "runbook_url" (printf "%s/%s" (trimSuffix "/" $base) .annotations.runbook_url) }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- toYaml $alerts | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: scalebridge-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (dict) $labels (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  scalebridge.json: |
    {{- .Files.Get "dashboard.json" | trim | nindent 4 }}
{{- end }}
