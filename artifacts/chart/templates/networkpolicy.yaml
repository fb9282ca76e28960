{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scalebridge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "scalebridge.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
  - ports:
    - {protocol: TCP, port: {{ .Values.port }}}
    {{- with .Values.networkPolicy.from }}
    from:
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- $peers := list (dict "podSelector" (dict "matchLabels" (include "scalebridge.selector" . | fromYaml))) }}
  {{- $peerPorts := list (dict "protocol" "TCP" "port" (include "scalebridge.peerPort" . | int)) }}
  {{- if include "scalebridge.members" . }}
  {{- list (dict "ports" $peerPorts "from" $peers) | toYaml | nindent 2 }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
  {{- toYaml . | nindent 2 }}
  {{- if include "scalebridge.members" $ }}
  {{- list (dict "ports" $peerPorts "to" $peers) | toYaml | nindent 2 }}
  # The members find each other by name.
  - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
  {{- end }}
  {{- end }}
{{- end }}
