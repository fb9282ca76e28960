{{- if include "scalebridge.inServedCluster" . }}
{{- if include "scalebridge.api" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:policy-parameters
  {{- include "scalebridge.partMetadata" . | nindent 2 }}
rules:
{{- range $name, $access := mergeOverwrite (.Files.Get "built-in-policy-parameters.yaml" | fromYaml) (.Values.policyParameters | default dict) }}
{{- if eq $access "Read" }}
{{- if has $name (list "secrets" "*") }}
{{- fail (printf "policyParameters: %q would let the server read every Secret; name other kinds" $name) }}
{{- end }}
- apiGroups: [{{ splitList "." $name | rest | join "." | quote }}]
  resources: [{{ splitList "." $name | first | quote }}]
  verbs: [get, list]
{{- end }}
{{- end }}
---
{{ include "scalebridge.clusterRoleBinding" (list . "scalebridge:policy-parameters") }}
{{- end }}
{{- end }}
