{{/* Each of these is "true" or empty. A value may be absent, as after --reuse-values from an older chart. */}}

{{- define "scalebridge.api" -}}
{{ if ne (toString (.Values.api).enabled) "false" }}true{{ end }}
{{- end }}

{{- define "scalebridge.deploymentConfigs" -}}
{{ if ne (toString (.Values.deploymentConfigs).enabled) "false" }}{{ include "scalebridge.api" . }}{{ end }}
{{- end }}

{{- define "scalebridge.openShiftGroup" -}}
{{ if .Values.serveOpenShiftGroup }}{{ include "scalebridge.deploymentConfigs" . }}{{ end }}
{{- end }}

{{- define "scalebridge.externalEtcd" -}}
{{ if .Values.etcd.servers }}{{ include "scalebridge.api" . }}{{ end }}
{{- end }}

{{- define "scalebridge.embeddedEtcd" -}}
{{ if not .Values.etcd.servers }}{{ include "scalebridge.api" . }}{{ end }}
{{- end }}

{{/* The embedded etcd is either one server's, or a cluster of members. */}}
{{- define "scalebridge.members" -}}
{{ if gt (.Values.replicas | default 1 | int) 1 }}{{ include "scalebridge.embeddedEtcd" . }}{{ end }}
{{- end }}

{{- define "scalebridge.singleServer" -}}
{{ if not (include "scalebridge.members" .) }}{{ include "scalebridge.embeddedEtcd" . }}{{ end }}
{{- end }}

{{- define "scalebridge.servesAnother" -}}
{{ if (.Values.servedCluster).kubeconfigSecret }}true{{ end }}
{{- end }}

{{/* Whether what is being rendered goes to the cluster that is served. Every right and registration asks; see served.yaml. */}}
{{- define "scalebridge.inServedCluster" -}}
{{ if or .InServedCluster (not (include "scalebridge.servesAnother" .)) }}true{{ end }}
{{- end }}

{{/*
The annotation of what goes with a part. Argo CD cannot look up a part's objects, but the server
does as it starts. So the part is pruned only once a server without it has become ready.
*/}}
{{- define "scalebridge.pruneLast" -}}
argocd.argoproj.io/sync-options: PruneLast=true
{{- end }}

{{/* The labels and annotations of what goes with a part. */}}
{{- define "scalebridge.partMetadata" -}}
labels:
  {{- include "scalebridge.labels" . | nindent 2 }}
annotations:
  {{- include "scalebridge.pruneLast" . | nindent 2 }}
{{- end }}

{{/* Names one thing that needs a group which is still registered, or nothing. Takes (list GROUP KIND...). */}}
{{- define "scalebridge.dependent" -}}
{{- $version := printf "%s/v1" (first .) }}
{{- $kinds := rest . }}
{{- $found := "" }}
{{- with lookup "apiregistration.k8s.io/v1" "APIService" "" (print "v1." (first .)) }}
  {{- /* The host knows of these even while the server is down. */}}
  {{- range (lookup "autoscaling/v2" "HorizontalPodAutoscaler" "" "").items }}
    {{- if eq (toString .spec.scaleTargetRef.apiVersion) $version }}
      {{- $found = printf "HorizontalPodAutoscaler %s/%s" .metadata.namespace .metadata.name }}
    {{- end }}
  {{- end }}
  {{- range $rc := (lookup "v1" "ReplicationController" "" "").items }}
    {{- range .metadata.ownerReferences }}
      {{- if eq .apiVersion $version }}
        {{- $found = printf "%s %s/%s" .kind $rc.metadata.namespace .name }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- range (.status).conditions }}
    {{- if and (eq .type "Available") (eq .status "True") }}
      {{- range $kind := $kinds }}
        {{- range (lookup $version $kind "" "").items }}
          {{- $found = printf "%s %s/%s" $kind .metadata.namespace .metadata.name }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $found }}
{{- end }}

{{/* Whether the installed server is of a kind, has an embedded etcd, and has not been scaled to 0. Takes (list $ KIND). */}}
{{- define "scalebridge.runsOnVolume" -}}
{{- with lookup "apps/v1" (last .) (first .).Release.Namespace "scalebridge" }}
{{- if .spec.replicas }}
{{- range (first .spec.template.spec.containers).args }}{{ if hasPrefix "--data-dir=" . }}true{{ end }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
