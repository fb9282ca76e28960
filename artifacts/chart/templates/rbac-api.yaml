{{- if include "scalebridge.inServedCluster" . }}
{{- if include "scalebridge.api" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:api
  {{- include "scalebridge.partMetadata" . | nindent 2 }}
rules:
# Admission: webhooks, policies and quota.
- apiGroups: [""]
  resources: [resourcequotas]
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
# The CA bundle. An apply that turns the API off and prunes nothing leaves this role too, and the server then withdraws.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.scalebridge.dev]
  verbs: [get{{ if not .Values.tls.existingSecret }}, patch{{ end }}, delete]
---
{{ include "scalebridge.clusterRoleBinding" (list . "scalebridge:api") }}
{{- end }}
{{- end }}
