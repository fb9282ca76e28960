{{- if and (include "scalebridge.inServedCluster" .) (.Values.scaleIn).enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scale-in
  {{- include "scalebridge.partMetadata" . | nindent 2 }}
rules:
# RBAC cannot name a field, so the policy below confines this to two annotations.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
# Their zones.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
---
{{ include "scalebridge.clusterRoleBinding" (list . "scalebridge:scale-in") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: scalebridge-scale-in
  {{- include "scalebridge.partMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
  - name: by-the-server
    expression: {{ printf "request.userInfo.username == 'system:serviceaccount:%s:scalebridge'" .Release.Namespace | quote }}
  variables:
  - name: marks
    expression: "['controller.kubernetes.io/pod-deletion-cost', 'scalebridge.dev/scale-in-mark']"
  - name: before
    expression: "has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
  - name: after
    expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
  validations:
  # kube-apiserver itself keeps the status, and the rest of the metadata, from being changed.
  - message: Scalebridge may change nothing of a pod but its deletion cost, and its mark of that
    expression: >-
      object.spec == oldObject.spec
      && object.metadata.?labels == oldObject.metadata.?labels
      && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      && object.metadata.?finalizers == oldObject.metadata.?finalizers
      && object.metadata.?generateName == oldObject.metadata.?generateName
      && variables.before.all(key, key in variables.marks || key in variables.after)
      && variables.after.all(key, key in variables.marks || key in variables.before && variables.before[key] == variables.after[key])
  # A mark can be taken back after the label has gone.
  - message: Scalebridge may mark pods only in a namespace with the label scalebridge.dev/scale-in=enabled
    expression: >-
      'scalebridge.dev/scale-in' in namespaceObject.metadata.labels && namespaceObject.metadata.labels['scalebridge.dev/scale-in'] == 'enabled'
      || 'scalebridge.dev/scale-in-mark' in variables.before && !('scalebridge.dev/scale-in-mark' in variables.after)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: scalebridge-scale-in
  {{- include "scalebridge.partMetadata" . | nindent 2 }}
spec:
  policyName: scalebridge-scale-in
  validationActions: [Deny]
{{- end }}
