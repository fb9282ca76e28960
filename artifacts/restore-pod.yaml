# A pod that restores the embedded store from its standard input. See docs/operations.md.
apiVersion: v1
kind: Pod
metadata:
  name: scalebridge-restore
  namespace: scalebridge-system
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
  - name: restore
    image: scalebridge:v0.3.0
    args: [restore, --data-dir=/var/lib/scalebridge/etcd, "-"]
    stdin: true
    stdinOnce: true
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    volumeMounts:
    - {name: data, mountPath: /var/lib/scalebridge}
  volumes:
  - name: data
    persistentVolumeClaim: {claimName: scalebridge}
