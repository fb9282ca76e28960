apiVersion: v1
kind: Service
metadata:
  name: scalebridge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "scalebridge.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "scalebridge.selector" . | nindent 4 }}
  ports:
  - name: https
    port: {{ .Values.servicePort }}
    targetPort: https
