{{- /*
v1.apps.openshift.io is not here on purpose. Applying it on OpenShift would replace OpenShift's own, and
the garbage collector would delete the pods of every DeploymentConfig. The server registers that group
itself, and only where nobody else has.
*/ -}}
{{- range list "scalebridge.dev" "apps.scalebridge.dev" }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.{{ . }}
  labels:
    {{- include "scalebridge.labels" $ | nindent 4 }}
  {{- with $.Values.tls.injectorAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  group: {{ . }}
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  {{- include "scalebridge.clientConfig" (list $ "") | nindent 2 }}
{{- end }}
