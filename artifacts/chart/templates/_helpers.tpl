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

{{/* It is in each member's URL, which its volume remembers. With hostNetwork, etcd's usual 2380 may be the cluster's own. */}}
{{- define "scalebridge.peerPort" -}}
12380
{{- end }}

{{/* What a new claim for the embedded etcd asks for. */}}
{{- define "scalebridge.claimSpec" -}}
accessModes: [ReadWriteOnce]
{{- with .Values.persistence.storageClass }}
storageClassName: {{ quote . }}
{{- end }}
resources:
  requests:
    storage: {{ .Values.persistence.size }}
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

{{/*
A webhook's rules for Kubernetes' own workloads and the kinds in targets. The server's own kinds are
protected as they are served. Takes (list $ OPERATIONS SUFFIX), with a suffix for each resource's name.
*/}}
{{- define "scalebridge.workloadRules" -}}
{{- $root := first . }}
{{- $ours := list "scalebridge.dev" "apps.scalebridge.dev" }}
{{- if include "scalebridge.openShiftGroup" $root }}{{ $ours = append $ours "apps.openshift.io" }}{{ end }}
{{- $own := dict "deployments.apps" "Scale" "replicasets.apps" "Scale" "statefulsets.apps" "Scale" "replicationcontrollers" "Scale" }}
{{- $byGroup := dict }}
{{- range $name, $access := mergeOverwrite ($root.Files.Get "built-in-targets.yaml" | fromYaml) $root.Values.targets $own }}
{{- $group := splitList "." $name | rest | join "." }}
{{- if and (ne $access "None") (not (has $group $ours)) }}
{{- $_ := set $byGroup $group (append (get $byGroup $group | default list) (print (splitList "." $name | first) (last $))) }}
{{- end }}
{{- end }}
{{- range $group, $resources := $byGroup }}
- {apiGroups: [{{ quote $group }}], apiVersions: ["*"], operations: [{{ index $ 1 }}], resources: {{ toJson $resources }}, scope: Namespaced}
{{- end }}
{{- end }}

{{/*
The namespaceSelector of a label's webhook. A selector is atomic, so a server-side apply conflicts unless it repeats
what others have added, as AKS did to older releases. Takes (list $ NAME VALUES UNLESS), for the label
scalebridge.dev/NAME. UNLESS, if it is not empty, names another that must have none of the values.
*/}}
{{- define "scalebridge.namespaceSelector" -}}
{{- $name := index . 1 }}
{{- $ours := dict "key" (print "scalebridge.dev/" $name) "operator" "In" "values" (index . 2) }}
{{- $selector := dict }}
{{- if not (include "scalebridge.servesAnother" (first .)) }}
{{- range (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "scalebridge").webhooks }}
{{- if eq .name (print $name ".scalebridge.dev") }}{{ $selector = .namespaceSelector }}{{ end }}
{{- end }}
{{- end }}
{{- $expressions := list }}
{{- range $selector.matchExpressions }}
{{- $expressions = append $expressions (eq .key $ours.key | ternary $ours .) }}
{{- end }}
{{- $expressions = append $expressions $ours }}
{{- with last . }}
{{- $expressions = append $expressions (dict "key" (print "scalebridge.dev/" .) "operator" "NotIn" "values" $ours.values) }}
{{- end }}
{{- set $selector "matchExpressions" (uniq $expressions) | toYaml }}
{{- end }}

{{/* Who serves apps.openshift.io now: "us", "another", or nothing if nobody does or Helm cannot ask. */}}
{{- define "scalebridge.openShiftGroupServer" -}}
{{- with and (not (include "scalebridge.servesAnother" .)) (lookup "apiregistration.k8s.io/v1" "APIService" "" "v1.apps.openshift.io") -}}
{{- $service := .spec.service | default dict -}}
{{- and (eq ($service.name | default "") "scalebridge") (eq ($service.namespace | default "") $.Release.Namespace) | ternary "us" "another" -}}
{{- end -}}
{{- end }}
