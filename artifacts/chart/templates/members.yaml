{{- if include "scalebridge.members" . }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: scalebridge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
spec:
  replicas: {{ include "scalebridge.replicas" . }}
  serviceName: scalebridge-peers
  # No member is ready without another. An upgrade still replaces them one by one.
  podManagementPolicy: Parallel
  # kube-apiserver must have learnt of a new pod before the next one goes.
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "scalebridge.selector" . | nindent 6 }}
  template:
    {{- include "scalebridge.pod" . | nindent 4 }}
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: data
    spec:
      {{- include "scalebridge.claimSpec" . | nindent 6 }}
---
# The names under which the members reach each other, also before they are ready.
apiVersion: v1
kind: Service
metadata:
  name: scalebridge-peers
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "scalebridge.selector" . | nindent 4 }}
  ports:
  - name: peer
    port: {{ include "scalebridge.peerPort" . }}
    targetPort: peer
{{- end }}
