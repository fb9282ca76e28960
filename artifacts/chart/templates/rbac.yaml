{{- if include "scalebridge.inServedCluster" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scalebridge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:server
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
rules:
# Delegated authentication and authorization.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
# The server reads the labels of namespaces, counts pods, finds their autoscalers and reports Events.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# The CA bundle, and the server's own webhooks: for kinds that the chart does not name, and for targets whose external changes are reverted.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [scalebridge]
  verbs: [get, list, watch{{ if or (include "scalebridge.api" .) (not .Values.tls.existingSecret) }}, update{{ end }}]
---
{{ include "scalebridge.clusterRoleBinding" (list . "scalebridge:server") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: scalebridge:server
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
rules:
# A create cannot be limited by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [scalebridge]
  verbs: [get, update]
{{- $secrets := list }}
{{- if not .Values.tls.existingSecret }}{{ $secrets = append $secrets "scalebridge-tls" }}{{ end }}
{{- if include "scalebridge.members" . }}{{ $secrets = append $secrets "scalebridge-peers" }}{{ end }}
{{- with $secrets }}
# The server's own CA and certificate.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ join ", " . }}]
  verbs: [get, update]
{{- end }}
---
{{ include "scalebridge.roleBinding" (list . "scalebridge:server") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: scalebridge:authentication-reader
  namespace: kube-system
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
{{ include "scalebridge.subjects" . }}
{{- end }}
