{{- define "scalebridge.args" -}}
- --secure-port={{ .Values.port }}
- --namespace={{ .Release.Namespace }}
{{- if include "scalebridge.servesAnother" . }}
- --kubeconfig=/etc/scalebridge/served/kubeconfig
{{- end }}
{{- if not (include "scalebridge.api" .) }}
- --serve-api=false
{{- else if not (include "scalebridge.deploymentConfigs" .) }}
- --deployment-configs=false
{{- end }}
{{- if (.Values.scaleIn).enabled }}
- --scale-in
{{- end }}
{{- if (.Values.knative).enabled }}
- --knative
{{- end }}
{{- if include "scalebridge.externalEtcd" . }}
- {{ printf "--etcd-servers=%s" (join "," .Values.etcd.servers) | quote }}
- --etcd-cafile=/etc/scalebridge/etcd/ca.crt
- --etcd-certfile=/etc/scalebridge/etcd/tls.crt
- --etcd-keyfile=/etc/scalebridge/etcd/tls.key
{{- end }}
{{- if include "scalebridge.embeddedEtcd" . }}
- --data-dir=/var/lib/scalebridge/etcd
{{- end }}
{{- if include "scalebridge.members" . }}
{{- $members := list }}
{{- range until (int .Values.replicas) }}
{{- $members = append $members (printf "scalebridge-%d=https://scalebridge-%d.scalebridge-peers.%s.svc:%s" . . $.Release.Namespace (include "scalebridge.peerPort" $)) }}
{{- end }}
- --etcd-members={{ join "," $members }}
- --etcd-name=$(POD_NAME)
{{- end }}
{{- if not (include "scalebridge.singleServer" .) }}
{{- /* A replica serves on while the Service forgets it. With one replica that would only lengthen the outage. */}}
- --shutdown-delay-duration=10s
{{- end }}
{{- if .Values.tls.existingSecret }}
- --tls-cert-file=/etc/scalebridge/tls/tls.crt
- --tls-private-key-file=/etc/scalebridge/tls/tls.key
{{- else }}
- --tls-secret=scalebridge-tls
{{- end }}
{{- if include "scalebridge.deploymentConfigs" . }}
- --serve-openshift-group={{ .Values.serveOpenShiftGroup }}
- --register-openshift-group
{{- end }}
- --rollout-guard={{ .Values.rolloutGuard }}
- --guard-window={{ .Values.guardWindow }}
{{- if hasKey .Values "guardStartup" }}
- --guard-startup={{ .Values.guardStartup }}
{{- end }}
{{- with .Values.autoscalerUsers }}
- {{ printf "--autoscaler-users=%s" (join "," .) | quote }}
{{- end }}
{{- with .Values.countSetters }}
- {{ printf "--count-setters=%s" (join "," .) | quote }}
{{- end }}
{{- with .Values.imageStreamRegistry }}
- {{ printf "--image-stream-registry=%s" . | quote }}
{{- end }}
{{- with .Values.acceptNewStore }}
- {{ printf "--accept-new-store=%s" . | quote }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
