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
- name: hpa-ref.scalebridge.dev
  admissionReviewVersions: [v1]
  clientConfig:
    {{- include "scalebridge.clientConfig" (list . "/webhooks/hpa-ref") | nindent 4 }}
  failurePolicy: Ignore
  matchPolicy: Equivalent
  sideEffects: None
  timeoutSeconds: 5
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
