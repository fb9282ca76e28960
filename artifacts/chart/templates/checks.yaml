{{- /* Mistakes that the schema cannot explain. This file renders nothing. */ -}}
{{- if and (not .Values.etcd.servers) (gt (include "scalebridge.replicas" . | int) 1) }}
{{- fail "replicas: the embedded etcd serves one replica; set etcd.servers to run more" }}
{{- end }}
{{- if and .Values.etcd.servers (not .Values.etcd.tlsSecret) }}
{{- fail "etcd.tlsSecret: name the Secret that holds ca.crt, tls.crt and tls.key for etcd.servers" }}
{{- end }}
{{- if ne (empty .Values.tls.existingSecret) (empty (or .Values.tls.caBundle .Values.tls.injectorAnnotations)) }}
{{- fail "tls: set existingSecret together with caBundle or injectorAnnotations, or none of them" }}
{{- end }}
{{- if and .Values.hostNetwork (eq (int .Values.port) 10250) }}
{{- fail "port: with hostNetwork choose another than 10250, which is the kubelet's" }}
{{- end }}
{{- if and .Values.serveOpenShiftGroup (eq (include "scalebridge.openShiftGroupServer" .) "another") }}
{{- fail "serveOpenShiftGroup: another server has apps.openshift.io in this cluster; set it to false" }}
{{- end }}
