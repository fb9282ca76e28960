{{- if include "scalebridge.inServedCluster" . }}
{{- /*
v1.apps.openshift.io is not here on purpose. Applying it on OpenShift would replace OpenShift's own, and
the garbage collector would delete the pods of every DeploymentConfig. The server registers that group
itself, and only where nobody else has.
*/ -}}
{{- range $group, $part := dict "scalebridge.dev" "api" "apps.scalebridge.dev" "deploymentConfigs" }}
{{- if include (print "scalebridge." $part) $ }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.{{ $group }}
  labels:
    {{- include "scalebridge.labels" $ | nindent 4 }}
  annotations:
    {{- merge (dict) ($.Values.tls.injectorAnnotations | default dict) (include "scalebridge.pruneLast" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  group: {{ $group }}
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  {{- include "scalebridge.clientConfig" (list $ "") | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
