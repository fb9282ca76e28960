{{- if include "scalebridge.servesAnother" . }}
{{- $there := set (omit . "Template") "InServedCluster" true }}
# What the served cluster needs. Helm prints how to apply it there.
apiVersion: v1
kind: ConfigMap
metadata:
  name: scalebridge-served
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
data:
  {{- /* It is apart from the rest so that withdrawing the server deletes no namespace, which others may share. */}}
  namespace: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: {{ .Release.Namespace | quote }}
      labels:
        # Karmada would create it in every member cluster, and delete it there when it is deleted.
        namespace.karmada.io/skip-auto-propagation: "true"
  objects: |
    {{- range list "holds" "rbac" "rbac-api" "rbac-deploymentconfig" "rbac-guard" "rbac-knative" "rbac-metrics" "rbac-policies" "rbac-scalegroup" "rbac-scalein" "rbac-scaletarget" "apiservices" "webhook" }}
    {{- with include (printf "%s/%s.yaml" $.Template.BasePath .) $there | trim }}
    ---
    {{- trimPrefix "---\n" . | nindent 4 }}
    {{- end }}
    {{- end }}
    ---
    # The API server expects the certificate of this Service, whatever name it leads to.
    apiVersion: v1
    kind: Service
    metadata:
      name: scalebridge
      namespace: {{ .Release.Namespace }}
      labels:
        {{- include "scalebridge.labels" . | nindent 8 }}
    spec:
      type: ExternalName
      externalName: {{ .Values.servedCluster.externalName | default (printf "scalebridge.%s.svc.cluster.local" .Release.Namespace) | quote }}
    ---
    # No kubelet renews a token of that cluster. This one lasts until it is deleted.
    apiVersion: v1
    kind: Secret
    type: kubernetes.io/service-account-token
    metadata:
      name: scalebridge-token
      namespace: {{ .Release.Namespace }}
      labels:
        {{- include "scalebridge.labels" . | nindent 8 }}
      annotations:
        kubernetes.io/service-account.name: scalebridge
{{- end }}
