# A queue worker that tells safe scale-in when it has a job. See docs/spare-busy-pods.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: worker
data:
  # next-job, run-job and return-job stand for your own queue's client.
  worker.sh: |
    # It prints something if a decrease has already chosen this pod.
    busy() {
      kubectl annotate pod "$POD" --overwrite "scalebridge.dev/busy=$1" \
        -o 'jsonpath={.metadata.annotations.scalebridge\.dev/scale-in-mark}{.metadata.deletionTimestamp}'
    }
    busy false >/dev/null
    while job=$(next-job); do
      if [ -z "$(busy true)" ]; then
        run-job "$job"
        busy false >/dev/null
      else
        busy false >/dev/null
        return-job "$job"
        sleep 3
      fi
    done
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
      annotations:
        scalebridge.dev/busy-timeout: 2h
    spec:
      serviceAccountName: worker
      containers:
      - name: worker
        image: example.com/worker
        command: [sh, /scripts/worker.sh]
        env:
        - name: POD
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        resources:
          requests: {cpu: 200m}
        volumeMounts:
        - {name: scripts, mountPath: /scripts}
      volumes:
      - {name: scripts, configMap: {name: worker}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  maxReplicas: 6
  metrics:
  - type: Resource
    resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: worker
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: worker
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: worker
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: worker}
subjects:
- {kind: ServiceAccount, name: worker}
