{{- /* Mistakes that the schema cannot explain. This file renders nothing. */ -}}
{{- if include "scalebridge.members" . }}
{{- if ne (int .Values.replicas) 3 }}
{{- fail "replicas: the embedded etcd serves one replica or three, since most of its members must be up; set 3, or set etcd.servers to run any number" }}
{{- end }}
{{- if .Values.persistence.existingClaim }}
{{- fail "persistence.existingClaim: three replicas use the claims data-scalebridge-0, -1 and -2, which are made unless they exist; set it to \"\"" }}
{{- end }}
{{- if eq (int .Values.port) (include "scalebridge.peerPort" . | int) }}
{{- fail "port: the three replicas reach each other on that one; choose another" }}
{{- end }}
{{- if include "scalebridge.runsOnVolume" (list . "Deployment") }}
{{- fail "replicas: a StatefulSet cannot mount the single server's volume, so the store moves by a snapshot; follow \"Grow to three servers\" in docs/operations.md, which takes one, runs `kubectl scale deployment/scalebridge --replicas=0`, upgrades, and restores it into scalebridge-0" }}
{{- end }}
{{- else if and (include "scalebridge.singleServer" .) (include "scalebridge.runsOnVolume" (list . "StatefulSet")) }}
{{- fail "replicas: three servers have the store, and one alone would lack it; keep replicas=3, or follow \"Go back to one server\" in docs/operations.md, which takes a snapshot, runs `kubectl scale statefulset/scalebridge --replicas=0`, upgrades, and restores it" }}
{{- else if and (include "scalebridge.externalEtcd" .) (or (include "scalebridge.runsOnVolume" (list . "Deployment")) (include "scalebridge.runsOnVolume" (list . "StatefulSet"))) }}
{{- fail "etcd.servers: the store is in the server's embedded etcd, and the server would not start on another; follow \"Move to an external etcd\" in docs/operations.md, which takes a snapshot, scales the server to 0, restores the snapshot into the new etcd, and upgrades" }}
{{- end }}
{{- if and (include "scalebridge.externalEtcd" .) (not .Values.etcd.tlsSecret) }}
{{- fail "etcd.tlsSecret: name the Secret that holds ca.crt, tls.crt and tls.key for etcd.servers" }}
{{- end }}
{{- if ne (empty .Values.tls.existingSecret) (empty (or .Values.tls.caBundle .Values.tls.injectorAnnotations)) }}
{{- fail "tls: set existingSecret together with caBundle or injectorAnnotations, or none of them" }}
{{- end }}
{{- if and .Values.hostNetwork (eq (int .Values.port) 10250) }}
{{- fail "port: with hostNetwork choose another than 10250, which is the kubelet's" }}
{{- end }}
{{- if and (include "scalebridge.openShiftGroup" .) (eq (include "scalebridge.openShiftGroupServer" .) "another") }}
{{- fail "serveOpenShiftGroup: another server has apps.openshift.io in this cluster; set it to false" }}
{{- end }}
{{- if not (or (include "scalebridge.api" .) .Values.webhook.enabled) }}
{{- fail "webhook.enabled: with api.enabled=false the webhooks are all that the server does; turn one of the two on" }}
{{- end }}
{{- if include "scalebridge.servesAnother" . }}
{{- if .Values.monitoring.serviceMonitor }}
{{- fail "monitoring.serviceMonitor: the server accepts only the served cluster's credentials; scrape it with a token of that cluster, bound to scalebridge:metrics-reader there" }}
{{- end }}
{{- if and .Release.IsUpgrade (lookup "v1" "ServiceAccount" .Release.Namespace "scalebridge") }}
{{- fail "servedCluster.kubeconfigSecret: this release serves the cluster that it runs in, which would lose its API; install a second release, in another namespace" }}
{{- end }}
{{- else if (.Values.servedCluster).externalName }}
{{- fail "servedCluster.externalName: set servedCluster.kubeconfigSecret too, or neither" }}
{{- else if and .Release.IsUpgrade (lookup "v1" "ConfigMap" .Release.Namespace "scalebridge-served") }}
{{- fail "servedCluster.kubeconfigSecret: this release serves another cluster, whose objects would then scale workloads in this one; keep the value, or install a second release, in another namespace" }}
{{- else if not (include "scalebridge.api" .) }}
{{- with or (include "scalebridge.dependent" (list "scalebridge.dev" "ScaleTarget" "ScaleGroup")) (include "scalebridge.dependent" (list "apps.scalebridge.dev" "DeploymentConfig")) }}
{{- fail (printf "api.enabled: %s still needs the API; first run `kubectl scalebridge prepare-uninstall`, which keeps every pod running" .) }}
{{- end }}
{{- else if not (include "scalebridge.deploymentConfigs" .) }}
{{- with include "scalebridge.dependent" (list "apps.scalebridge.dev" "DeploymentConfig") }}
{{- fail (printf "deploymentConfigs.enabled: %s still needs this part; first delete the HPAs of DeploymentConfigs, and run `kubectl delete deploymentconfigs.apps.scalebridge.dev --all --all-namespaces --cascade=orphan`, which keeps every pod running" .) }}
{{- end }}
{{- end }}
