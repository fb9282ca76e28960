{{- if include "scalebridge.inServedCluster" . }}
{{- if include "scalebridge.deploymentConfigs" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:deploymentconfig-controller
  {{- include "scalebridge.partMetadata" . | nindent 2 }}
rules:
- apiGroups: [""]
  resources: [replicationcontrollers]
  verbs: [get, list, watch, create, patch, delete]
# Hooks run in pods of their own.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# Only Events say why a hook's volume cannot be mounted.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
# An owner reference that blocks deletion needs this where the host enforces it.
- apiGroups: [apps.scalebridge.dev]
  resources: [deploymentconfigs/finalizers]
  verbs: [update]
# The group's registration, and that of the OpenShift group where it is free.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.apps.scalebridge.dev]
  verbs: [get{{ if not .Values.tls.existingSecret }}, patch{{ end }}, delete]
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.apps.openshift.io]
  {{- if .Values.serveOpenShiftGroup }}
  verbs: [get, create, patch]
  {{- else if or (and (not .InServedCluster) (.Capabilities.APIVersions.Has "config.openshift.io/v1")) (eq (include "scalebridge.openShiftGroupServer" .) "another") }}
  verbs: [get]
  {{- else }}
  {{- /* Argo CD cannot look up whether the server has a registration to withdraw. It deletes none but its own. */}}
  verbs: [get, delete]
  {{- end }}
---
{{ include "scalebridge.clusterRoleBinding" (list . "scalebridge:deploymentconfig-controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:deploymentconfig-view
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [apps.scalebridge.dev{{ if .Values.serveOpenShiftGroup }}, apps.openshift.io{{ end }}]
  resources: [deploymentconfigs, deploymentconfigs/scale, deploymentconfigs/status, deploymentconfigs/log]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:deploymentconfig-edit
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [apps.scalebridge.dev{{ if .Values.serveOpenShiftGroup }}, apps.openshift.io{{ end }}]
  resources: [deploymentconfigs, deploymentconfigs/scale, deploymentconfigs/instantiate, deploymentconfigs/rollback]
  verbs: [create, update, patch, delete, deletecollection]
{{- end }}
{{- end }}
