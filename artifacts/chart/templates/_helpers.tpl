{{/* APIServices have fixed names, so a cluster has one release, and its objects have fixed names too. */}}

{{- define "scalebridge.selector" -}}
app.kubernetes.io/name: scalebridge
{{- end }}

{{- define "scalebridge.labels" -}}
{{ include "scalebridge.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "scalebridge.replicas" -}}
{{ .Values.replicas | default (include "scalebridge.embeddedEtcd" . | empty | ternary 2 1) }}
{{- end }}

{{/* The subjects of a binding to the server. */}}
{{- define "scalebridge.subjects" -}}
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: {{ .Release.Namespace }}
{{- end }}

{{/* Binds the ClusterRole of a name to the server. Takes (list $ NAME). */}}
{{- define "scalebridge.clusterRoleBinding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ last . }}
  {{- include "scalebridge.partMetadata" (first .) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ last . }}
{{ include "scalebridge.subjects" (first .) }}
{{- end }}

{{/* Binds the Role of a name, in the release's namespace, to the server. Takes (list $ NAME). */}}
{{- define "scalebridge.roleBinding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ last . }}
  namespace: {{ (first .).Release.Namespace }}
  {{- include "scalebridge.partMetadata" (first .) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ last . }}
{{ include "scalebridge.subjects" (first .) }}
{{- end }}

{{/* How the control plane reaches the server, in an APIService's spec or a webhook's clientConfig. Takes (list $ PATH). */}}
{{- define "scalebridge.clientConfig" -}}
{{- $root := first . -}}
service:
  name: scalebridge
  namespace: {{ $root.Release.Namespace }}
  port: {{ $root.Values.servicePort }}
  {{- with last . }}
  path: {{ . }}
  {{- end }}
{{- with $root.Values.tls.caBundle }}
caBundle: {{ b64enc . }}
{{- end }}
{{- end }}

{{/* Who serves apps.openshift.io now: "us", "another", or nothing if nobody does or Helm cannot ask. */}}
{{- define "scalebridge.openShiftGroupServer" -}}
{{- with and (not (include "scalebridge.servesAnother" .)) (lookup "apiregistration.k8s.io/v1" "APIService" "" "v1.apps.openshift.io") -}}
{{- $service := .spec.service | default dict -}}
{{- and (eq ($service.name | default "") "scalebridge") (eq ($service.namespace | default "") $.Release.Namespace) | ternary "us" "another" -}}
{{- end -}}
{{- end }}
