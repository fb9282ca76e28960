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
# Admission: namespace lifecycle, webhooks, policies and quota.
- apiGroups: [""]
  resources: [namespaces, resourcequotas]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [resourcequotas/status]
  verbs: [update]
- apiGroups: [admissionregistration.k8s.io]
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  - mutatingadmissionpolicies
  - mutatingadmissionpolicybindings
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs: [list, watch]
# Priority and fairness.
- apiGroups: [flowcontrol.apiserver.k8s.io]
  resources: [flowschemas, prioritylevelconfigurations]
  verbs: [list, watch]
- apiGroups: [flowcontrol.apiserver.k8s.io]
  resources: [flowschemas/status]
  verbs: [patch]
# Every kind counts pods, finds its autoscalers and reports Events.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# Registration: the CA bundle of the server's own objects, and the OpenShift group where it is free.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.scalebridge.dev, v1.apps.scalebridge.dev]
  verbs: [get{{ if not .Values.tls.existingSecret }}, patch{{ end }}]
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.apps.openshift.io]
  {{- if .Values.serveOpenShiftGroup }}
  verbs: [get, create, patch]
  {{- else if or (.Capabilities.APIVersions.Has "config.openshift.io/v1") (eq (include "scalebridge.openShiftGroupServer" .) "another") }}
  verbs: [get]
  {{- else }}
  {{- /* Argo CD cannot look up whether the server has a registration to withdraw. It deletes none but its own. */}}
  verbs: [get, delete]
  {{- end }}
# The CA bundle again, and the webhook for the targets whose external changes are reverted.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [scalebridge]
  verbs: [get, update]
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
# The identity of the store.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [scalebridge-store]
  verbs: [get, update]
{{- if not .Values.tls.existingSecret }}
# The server's own CA and certificate.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [scalebridge-tls]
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
