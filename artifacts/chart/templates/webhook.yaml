{{- if include "scalebridge.inServedCluster" . }}
{{- if .Values.webhook.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: scalebridge
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
  annotations:
    {{- /* AKS would add to every selector. A replacement by Argo CD would drop what the server has added, until it is added again. */}}
    {{- $asked := dict "admissions.enforcer/disabled" "true" "argocd.argoproj.io/sync-options" "Replace=false" }}
    {{- merge (dict) (.Values.tls.injectorAnnotations | default dict) $asked | toYaml | nindent 4 }}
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
{{- $self := printf "system:serviceaccount:%s:scalebridge" .Release.Namespace }}
{{- /*
GKE Autopilot refuses a wildcard for a rule's group and resource. So the server adds a copy of each of the rest for other kinds
that HPAs target, and one of the last for the objects that ScaleTargets with externalChanges: Revert name.
*/}}
{{- /* Both lead to the one pipeline, which a write must pass once. So the second leaves out what the first is sent. */}}
{{- range $label := (.Values.scaleIn).enabled | default false | ternary (list "guard" "scale-in") (list "guard") }}
- name: {{ $label }}.scalebridge.dev
  admissionReviewVersions: [v1]
  clientConfig:
    {{- include "scalebridge.clientConfig" (list $ "/webhooks/guard") | nindent 4 }}
  failurePolicy: Ignore
  matchPolicy: Equivalent
  sideEffects: NoneOnDryRun
  timeoutSeconds: 1
  namespaceSelector:
    {{- include "scalebridge.namespaceSelector" (list $ $label (list "enabled" "observe") (eq $label "scale-in" | ternary "guard" "")) | nindent 4 }}
  rules:
  {{- include "scalebridge.workloadRules" (list $ "UPDATE" "/scale") | trim | nindent 2 }}
  matchConditions:
  - name: not-ours
    expression: {{ printf "request.userInfo.username != %q" $self | quote }}
  # The control plane's other users are sent so that an HPA which writes as one of them is noticed.
  - name: may-be-an-autoscaler
    expression: {{ printf "request.userInfo.username.startsWith('system:') || request.userInfo.username in %s" (toJson $.Values.autoscalerUsers) | quote }}
{{- end }}
- name: keep-count.scalebridge.dev
  admissionReviewVersions: [v1]
  clientConfig:
    {{- include "scalebridge.clientConfig" (list . "/webhooks/keep-count") | nindent 4 }}
  failurePolicy: Ignore
  matchPolicy: Equivalent
  # A call that has timed out would be made again too. A later webhook that defaults the count finds it there.
  reinvocationPolicy: Never
  sideEffects: NoneOnDryRun
  timeoutSeconds: 1
  namespaceSelector:
    {{- include "scalebridge.namespaceSelector" (list . "keep-count" (list "enabled" "observe") "") | nindent 4 }}
  rules:
  {{- include "scalebridge.workloadRules" (list . "CREATE, UPDATE" "") | trim | nindent 2 }}
  {{- include "scalebridge.workloadRules" (list . "UPDATE" "/scale") | trim | nindent 2 }}
  matchConditions:
  # Of the writes to a Scale only the server's own are sent: to disown a count that it gives back, and to see that this webhook is called.
  - name: not-ours
    expression: >-
      request.?subResource.orValue('') == '' ? request.userInfo.username != {{ quote $self }}
      : request.userInfo.username == {{ quote $self }} && request.?options.?fieldManager.orValue('') == 'scalebridge-keep-count'
  # Of Kubernetes' own workloads the count is known. Another kind can have it anywhere in its spec.
  # A writer whose kept count may yet be given back is heard in any case, since it may no longer want that.
  - name: may-change-the-count
    expression: >-
      request.?subResource.orValue('') != '' ? true
      : request.userInfo.username == 'system:serviceaccount:kube-system:deployment-controller' ? false
      : request.operation == 'CREATE' ? !(request.resource.resource in ['replicasets', 'replicationcontrollers'] && has(object.metadata.ownerReferences))
      : (request.resource.group in ['', 'apps'] && request.resource.resource in ['deployments', 'statefulsets', 'replicasets', 'replicationcontrollers']
      ? object.spec.?replicas != oldObject.spec.?replicas : object.?spec != oldObject.?spec)
      || [oldObject.metadata.?annotations[?'scalebridge.dev/kept-counts'].orValue('')].exists(kept,
      kept.contains('"until":') && kept.contains('"manager":"' + request.?options.?fieldManager.orValue('')))
{{- end }}
{{- end }}
