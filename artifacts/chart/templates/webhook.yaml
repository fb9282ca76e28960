{{- if include "scalebridge.inServedCluster" . }}
{{- if .Values.webhook.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: scalebridge
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
  {{- with .Values.tls.injectorAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
{{- if include "scalebridge.deploymentConfigs" . }}
- name: hpa-ref.scalebridge.dev
  admissionReviewVersions: [v1]
  clientConfig:
    {{- include "scalebridge.clientConfig" (list . "/webhooks/hpa-ref") | nindent 4 }}
  failurePolicy: Ignore
  matchPolicy: Equivalent
  sideEffects: None
  timeoutSeconds: 1
  rules:
  - apiGroups: [autoscaling]
    apiVersions: [v2]
    operations: [CREATE, UPDATE]
    resources: [horizontalpodautoscalers]
    scope: Namespaced
  # Only stale references are sent, so no other HPA ever waits for the server.
  matchConditions:
  - name: stale-reference
    expression: >-
      object.?spec.?scaleTargetRef.?apiVersion.orValue('').matches(
        object.?spec.?scaleTargetRef.?kind.orValue('') == 'DeploymentConfig' ? '^((apps|extensions)?/)?[^/]*$' : '^((extensions)?/)?[^/]*$')
      && object.?spec.?scaleTargetRef.?kind.orValue('') in ['DeploymentConfig', 'Deployment', 'ReplicaSet']
{{- end }}
{{- /* The server's own kinds are protected as they are served. */}}
{{- $ours := list "scalebridge.dev" "apps.scalebridge.dev" }}
{{- if include "scalebridge.openShiftGroup" . }}{{ $ours = append $ours "apps.openshift.io" }}{{ end }}
{{- $self := printf "system:serviceaccount:%s:scalebridge" .Release.Namespace }}
- name: guard.scalebridge.dev
  admissionReviewVersions: [v1]
  clientConfig:
    {{- include "scalebridge.clientConfig" (list . "/webhooks/guard") | nindent 4 }}
  failurePolicy: Ignore
  matchPolicy: Equivalent
  sideEffects: NoneOnDryRun
  timeoutSeconds: 1
  namespaceSelector:
    matchExpressions:
    - {key: scalebridge.dev/guard, operator: In, values: [enabled, observe]}
  rules:
  - apiGroups: ["*"]
    apiVersions: ["*"]
    operations: [UPDATE]
    resources: ["*/scale"]
    scope: Namespaced
  matchConditions:
  - name: not-ours
    expression: {{ printf "!(request.resource.group in %s) && request.userInfo.username != %q" (toJson $ours) $self | quote }}
  # The control plane's other users are sent so that an HPA which writes as one of them is noticed.
  - name: may-be-an-autoscaler
    expression: {{ printf "request.userInfo.username.startsWith('system:') || request.userInfo.username in %s" (toJson .Values.autoscalerUsers) | quote }}
{{- /* The server adds a copy of this one for the objects that ScaleTargets with externalChanges: Revert name. */}}
- name: keep-count.scalebridge.dev
  admissionReviewVersions: [v1]
  clientConfig:
    {{- include "scalebridge.clientConfig" (list . "/webhooks/keep-count") | nindent 4 }}
  failurePolicy: Ignore
  matchPolicy: Equivalent
  # A call that has timed out would be made again too. A later webhook that defaults the count finds it there.
  reinvocationPolicy: Never
  sideEffects: None
  timeoutSeconds: 1
  namespaceSelector:
    matchExpressions:
    - {key: scalebridge.dev/keep-count, operator: In, values: [enabled]}
  rules:
  - apiGroups: ["*"]
    apiVersions: ["*"]
    operations: [UPDATE]
    resources: ["*"]
    scope: Namespaced
  matchConditions:
  - name: not-ours
    expression: {{ printf "!(request.resource.group in %s)" (toJson $ours) | quote }}
  # Of Kubernetes' own kinds the count is known, and the others are never sent. A custom resource can have it anywhere in its spec.
  - name: may-change-the-count
    expression: >-
      request.userInfo.username != {{ quote $self }} && (
      request.resource.group.contains('.') && !request.resource.group.endsWith('.k8s.io') ? object.?spec != oldObject.?spec
      : request.resource.resource in ['deployments', 'statefulsets', 'replicasets', 'replicationcontrollers']
      && object.spec.?replicas != oldObject.spec.?replicas
      && request.userInfo.username != 'system:serviceaccount:kube-system:deployment-controller')
{{- end }}
{{- end }}
