{{/* The template of the server's pods, in a Deployment or a StatefulSet. */}}
{{- define "scalebridge.pod" -}}
metadata:
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if include "scalebridge.servesAnother" . }}
  automountServiceAccountToken: false
  {{- else }}
  serviceAccountName: scalebridge
  {{- end }}
  # The shutdown delay, and the minute that a request may take.
  terminationGracePeriodSeconds: 75
  securityContext:
    {{- toYaml .Values.podSecurityContext | nindent 4 }}
  containers:
  - name: apiserver
    image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
    imagePullPolicy: {{ .Values.image.pullPolicy }}
    args:
    {{- include "scalebridge.args" . | trim | nindent 4 }}
    {{- if include "scalebridge.members" . }}
    env:
    - name: POD_NAME
      valueFrom:
        fieldRef: {fieldPath: metadata.name}
    {{- end }}
    ports:
    - name: https
      containerPort: {{ .Values.port }}
    {{- if include "scalebridge.members" . }}
    - name: peer
      containerPort: {{ include "scalebridge.peerPort" . }}
    {{- end }}
    startupProbe:
      httpGet: {scheme: HTTPS, port: https, path: /livez}
      periodSeconds: 2
      timeoutSeconds: 2
      {{- /* A member may be waiting for a snapshot, which cannot be given to a container in back-off. */}}
      failureThreshold: {{ include "scalebridge.members" . | empty | ternary 150 1800 }}
    livenessProbe:
      httpGet: {scheme: HTTPS, port: https, path: /livez}
      timeoutSeconds: 10
      failureThreshold: 6
    # A server that hangs is unready after at most a period and two timeouts, 8 s. One slow answer changes nothing.
    readinessProbe:
      httpGet: {scheme: HTTPS, port: https, path: /readyz}
      periodSeconds: 2
      timeoutSeconds: 3
      failureThreshold: 2
    resources:
      {{- toYaml .Values.resources | nindent 6 }}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop: [ALL]
    volumeMounts:
    {{- if include "scalebridge.externalEtcd" . }}
    - {name: etcd-tls, mountPath: /etc/scalebridge/etcd, readOnly: true}
    {{- else if include "scalebridge.embeddedEtcd" . }}
    - {name: data, mountPath: /var/lib/scalebridge}
    - {name: sockets, mountPath: /tmp}
    {{- end }}
    {{- if .Values.tls.existingSecret }}
    - {name: tls, mountPath: /etc/scalebridge/tls, readOnly: true}
    {{- end }}
    {{- if include "scalebridge.servesAnother" . }}
    - {name: served, mountPath: /etc/scalebridge/served, readOnly: true}
    {{- end }}
    {{- with .Values.extraVolumeMounts }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  volumes:
  {{- with .Values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- if include "scalebridge.externalEtcd" . }}
  - name: etcd-tls
    secret:
      secretName: {{ .Values.etcd.tlsSecret | quote }}
  {{- else if include "scalebridge.embeddedEtcd" . }}
  {{- if include "scalebridge.singleServer" . }}
  - name: data
    persistentVolumeClaim:
      claimName: {{ .Values.persistence.existingClaim | default "scalebridge" | quote }}
  {{- end }}
  - name: sockets
    emptyDir: {medium: Memory, sizeLimit: 1Mi}
  {{- end }}
  {{- with (.Values.servedCluster).kubeconfigSecret }}
  - name: served
    secret:
      secretName: {{ quote . }}
      items: [{key: kubeconfig, path: kubeconfig}]
  {{- end }}
  {{- with .Values.tls.existingSecret }}
  - name: tls
    secret:
      secretName: {{ quote . }}
  {{- end }}
  {{- if not (include "scalebridge.singleServer" .) }}
  topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    {{- if not (include "scalebridge.members" $) }}
    matchLabelKeys: [pod-template-hash]
    {{- end }}
    labelSelector:
      matchLabels:
        {{- include "scalebridge.selector" $ | nindent 8 }}
  {{- end }}
  {{- end }}
  {{- if .Values.hostNetwork }}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
  {{- end }}
  {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- with get $.Values $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}
