apiVersion: apps/v1
kind: Deployment
metadata:
  name: scalebridge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
spec:
  replicas: {{ include "scalebridge.replicas" . }}
  strategy:
    {{- if not (include "scalebridge.embeddedEtcd" .) }}
    type: RollingUpdate
    {{- /* On the host's network a surge pod may find no node with a free port. */}}
    rollingUpdate:
      maxUnavailable: {{ .Values.hostNetwork | ternary 1 0 }}
      maxSurge: 1
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "scalebridge.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "scalebridge.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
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
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
      - name: apiserver
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        {{- include "scalebridge.args" . | trim | nindent 8 }}
        ports:
        - name: https
          containerPort: {{ .Values.port }}
        startupProbe:
          httpGet: {scheme: HTTPS, port: https, path: /livez}
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 150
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
          {{- toYaml .Values.resources | nindent 10 }}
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
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
      {{- with .Values.extraVolumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- if include "scalebridge.externalEtcd" . }}
      - name: etcd-tls
        secret:
          secretName: {{ .Values.etcd.tlsSecret | quote }}
      {{- else if include "scalebridge.embeddedEtcd" . }}
      - name: data
        persistentVolumeClaim:
          claimName: {{ .Values.persistence.existingClaim | default "scalebridge" | quote }}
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
      {{- if not (include "scalebridge.embeddedEtcd" .) }}
      topologySpreadConstraints:
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            {{- include "scalebridge.selector" $ | nindent 12 }}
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
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
