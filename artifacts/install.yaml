# Generated from artifacts/chart by `make manifests`. Do not edit.
# Deleting these objects deletes the store, but no pod of a workload. See docs/operations.md.
apiVersion: v1
kind: Namespace
metadata:
  name: scalebridge-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: scalebridge/templates/quota.yaml
# GKE admits a pod of a system priority class only where a quota covers that class. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: scalebridge
  namespace: scalebridge-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
spec:
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: ["system-cluster-critical"]
---
# Source: scalebridge/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scalebridge
  namespace: scalebridge-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
---
# Source: scalebridge/templates/volume.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: scalebridge
  namespace: scalebridge-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
---
# Source: scalebridge/templates/rbac-api.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:api
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
rules:
# Admission: webhooks, policies and quota.
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [resourcequotas/status]
  verbs: [update]
- apiGroups: [admissionregistration.k8s.io]
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  - mutatingadmissionpolicies
  - mutatingadmissionpolicybindings
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs: [list, watch]
# Priority and fairness.
- apiGroups: [flowcontrol.apiserver.k8s.io]
  resources: [flowschemas, prioritylevelconfigurations]
  verbs: [list, watch]
- apiGroups: [flowcontrol.apiserver.k8s.io]
  resources: [flowschemas/status]
  verbs: [patch]
# The CA bundle. An apply that turns the API off and prunes nothing leaves this role too, and the server then withdraws.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.scalebridge.dev]
  verbs: [get, patch, delete]
---
# Source: scalebridge/templates/rbac-deploymentconfig.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:deploymentconfig-controller
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
rules:
- apiGroups: [""]
  resources: [replicationcontrollers]
  verbs: [get, list, watch, create, patch, delete]
# Hooks run in pods of their own.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# Only Events say why a hook's volume cannot be mounted.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
# An owner reference that blocks deletion needs this where the host enforces it.
- apiGroups: [apps.scalebridge.dev]
  resources: [deploymentconfigs/finalizers]
  verbs: [update]
# The group's registration, and that of the OpenShift group where it is free.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.apps.scalebridge.dev]
  verbs: [get, patch, delete]
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.apps.openshift.io]
  verbs: [get, create, patch]
---
# Source: scalebridge/templates/rbac-deploymentconfig.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:deploymentconfig-view
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [apps.scalebridge.dev, apps.openshift.io]
  resources: [deploymentconfigs, deploymentconfigs/scale, deploymentconfigs/status, deploymentconfigs/log]
  verbs: [get, list, watch]
---
# Source: scalebridge/templates/rbac-deploymentconfig.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:deploymentconfig-edit
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [apps.scalebridge.dev, apps.openshift.io]
  resources: [deploymentconfigs, deploymentconfigs/scale, deploymentconfigs/instantiate, deploymentconfigs/rollback]
  verbs: [create, update, patch, delete, deletecollection]
---
# Source: scalebridge/templates/rbac-guard.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:guard
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
rules:
# The guard reads the same metrics as the HorizontalPodAutoscaler, whose names are not known in advance.
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [list]
- apiGroups: [custom.metrics.k8s.io, external.metrics.k8s.io]
  resources: ["*"]
  verbs: [get, list]
# Where a custom resource keeps its count.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get]
# Whether KEDA has only paused a workload whose HPA has gone, in which case a kept count is not given back.
- apiGroups: [keda.sh]
  resources: [scaledobjects]
  verbs: [get]
---
# Source: scalebridge/templates/rbac-metrics.yaml
# Bind this to whoever scrapes /metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:metrics-reader
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
---
# Source: scalebridge/templates/rbac-policies.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:policy-parameters
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
rules:
- apiGroups: ["constraints.gatekeeper.sh"]
  resources: ["*"]
  verbs: [get, list]
- apiGroups: ["policies.kubewarden.io"]
  resources: ["*"]
  verbs: [get, list]
- apiGroups: ["policies.kyverno.io"]
  resources: ["*"]
  verbs: [get, list]
- apiGroups: ["vap-library.com"]
  resources: ["*"]
  verbs: [get, list]
- apiGroups: ["kyverno.io"]
  resources: ["clusterpolicies"]
  verbs: [get, list]
- apiGroups: [""]
  resources: ["configmaps"]
  verbs: [get, list]
- apiGroups: ["kubescape.io"]
  resources: ["controlconfigurations"]
  verbs: [get, list]
- apiGroups: ["kyverno.io"]
  resources: ["globalcontextentries"]
  verbs: [get, list]
- apiGroups: ["kyverno.io"]
  resources: ["policies"]
  verbs: [get, list]
- apiGroups: ["kyverno.io"]
  resources: ["policyexceptions"]
  verbs: [get, list]
---
# Source: scalebridge/templates/rbac-scalegroup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scalegroup-view
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [scalebridge.dev]
  resources: [scalegroups, scalegroups/scale, scalegroups/status]
  verbs: [get, list, watch]
---
# Source: scalebridge/templates/rbac-scalegroup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scalegroup-edit
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [scalebridge.dev]
  resources: [scalegroups, scalegroups/scale]
  verbs: [create, update, patch, delete, deletecollection]
---
# Source: scalebridge/templates/rbac-scaletarget.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:targets
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      scalebridge.dev/aggregate-to-targets: "true"
---
# Source: scalebridge/templates/rbac-scaletarget.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:built-in-targets
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
    scalebridge.dev/aggregate-to-targets: "true"
rules:
- apiGroups: ["apps.openshift.io"]
  resources: [deploymentconfigs]
  verbs: [get, list, watch]
- apiGroups: ["apps.openshift.io"]
  resources: [deploymentconfigs/scale]
  verbs: [get, update]
- apiGroups: ["apps.scalebridge.dev"]
  resources: [deploymentconfigs]
  verbs: [get, list, watch]
- apiGroups: ["apps.scalebridge.dev"]
  resources: [deploymentconfigs/scale]
  verbs: [get, update]
- apiGroups: ["apps"]
  resources: [deployments]
  verbs: [get, list, watch]
- apiGroups: ["apps"]
  resources: [deployments/scale]
  verbs: [get, update]
- apiGroups: ["dragonflydb.io"]
  resources: [dragonflies]
  verbs: [get, list, watch, patch]
- apiGroups: ["dragonflydb.io"]
  resources: [dragonflies/scale]
  verbs: [get, update]
- apiGroups: ["elasticsearch.k8s.elastic.co"]
  resources: [elasticsearches]
  verbs: [get, list, watch, patch]
- apiGroups: ["elasticsearch.k8s.elastic.co"]
  resources: [elasticsearches/scale]
  verbs: [get, update]
- apiGroups: ["compute.functionmesh.io"]
  resources: [functions]
  verbs: [get, list, watch, patch]
- apiGroups: ["compute.functionmesh.io"]
  resources: [functions/scale]
  verbs: [get, update]
- apiGroups: ["k8s.mariadb.com"]
  resources: [maxscales]
  verbs: [get, list, watch, patch]
- apiGroups: ["k8s.mariadb.com"]
  resources: [maxscales/scale]
  verbs: [get, update]
- apiGroups: ["opensearch.org"]
  resources: [opensearchclusters]
  verbs: [get, list, watch, patch]
- apiGroups: ["opensearch.org"]
  resources: [opensearchclusters/scale]
  verbs: [get, update]
- apiGroups: ["postgresql.cnpg.io"]
  resources: [poolers]
  verbs: [get, list, watch, patch]
- apiGroups: ["postgresql.cnpg.io"]
  resources: [poolers/scale]
  verbs: [get, update]
- apiGroups: ["acid.zalan.do"]
  resources: [postgresqls]
  verbs: [get, list, watch, patch]
- apiGroups: ["acid.zalan.do"]
  resources: [postgresqls/scale]
  verbs: [get, update]
- apiGroups: ["ray.io"]
  resources: [rayclusters]
  verbs: [get, list, watch, patch]
- apiGroups: ["ray.io"]
  resources: [rayclusters/scale]
  verbs: [get, update]
- apiGroups: ["apps"]
  resources: [replicasets]
  verbs: [get, list, watch]
- apiGroups: ["apps"]
  resources: [replicasets/scale]
  verbs: [get, update]
- apiGroups: [""]
  resources: [replicationcontrollers]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [replicationcontrollers/scale]
  verbs: [get, update]
- apiGroups: ["work.karmada.io"]
  resources: [resourcebindings]
  verbs: [get, list, watch]
- apiGroups: ["serving.knative.dev"]
  resources: [revisions]
  verbs: [get, list, watch]
- apiGroups: ["argoproj.io"]
  resources: [rollouts]
  verbs: [get, list, watch, patch]
- apiGroups: ["argoproj.io"]
  resources: [rollouts/scale]
  verbs: [get, update]
- apiGroups: ["compute.functionmesh.io"]
  resources: [sinks]
  verbs: [get, list, watch, patch]
- apiGroups: ["compute.functionmesh.io"]
  resources: [sinks/scale]
  verbs: [get, update]
- apiGroups: ["compute.functionmesh.io"]
  resources: [sources]
  verbs: [get, list, watch, patch]
- apiGroups: ["compute.functionmesh.io"]
  resources: [sources/scale]
  verbs: [get, update]
- apiGroups: ["apps"]
  resources: [statefulsets]
  verbs: [get, list, watch]
- apiGroups: ["apps"]
  resources: [statefulsets/scale]
  verbs: [get, update]
- apiGroups: ["operator.victoriametrics.com"]
  resources: [vmclusters]
  verbs: [get, list, watch, patch]
- apiGroups: ["operator.victoriametrics.com"]
  resources: [vmclusters/scale]
  verbs: [get, update]
---
# Source: scalebridge/templates/rbac-scaletarget.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scaletarget-view
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [scalebridge.dev]
  resources: [scaletargets, scaletargets/scale, scaletargets/status]
  verbs: [get, list, watch]
---
# Source: scalebridge/templates/rbac-scaletarget.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scaletarget-edit
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [scalebridge.dev]
  resources: [scaletargets]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [scalebridge.dev]
  resources: [scaletargets/scale]
  verbs: [update, patch]
---
# Source: scalebridge/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:server
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
rules:
# Delegated authentication and authorization.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
# The server reads the labels of namespaces, counts pods, finds their autoscalers and reports Events.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# The CA bundle, and the server's own webhooks: for kinds that the chart does not name, and for targets whose external changes are reverted.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [scalebridge]
  verbs: [get, list, watch, update]
---
# Source: scalebridge/templates/rbac-api.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scalebridge:api
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scalebridge:api
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: scalebridge-system
---
# Source: scalebridge/templates/rbac-deploymentconfig.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scalebridge:deploymentconfig-controller
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scalebridge:deploymentconfig-controller
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: scalebridge-system
---
# Source: scalebridge/templates/rbac-guard.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scalebridge:guard
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scalebridge:guard
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: scalebridge-system
---
# Source: scalebridge/templates/rbac-policies.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scalebridge:policy-parameters
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scalebridge:policy-parameters
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: scalebridge-system
---
# Source: scalebridge/templates/rbac-scaletarget.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scalebridge:targets
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scalebridge:targets
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: scalebridge-system
---
# Source: scalebridge/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scalebridge:server
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scalebridge:server
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: scalebridge-system
---
# Source: scalebridge/templates/rbac-guard.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: scalebridge:guard
  namespace: scalebridge-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
rules:
# The windows and debts of the workloads that are guarded in place, the kept counts that may be given back, and the identity of the store.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, delete]
---
# Source: scalebridge/templates/rbac-scalegroup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: scalebridge:member-clusters
  namespace: scalebridge-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
rules:
# The kubeconfigs of member clusters.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, watch]
---
# Source: scalebridge/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: scalebridge:server
  namespace: scalebridge-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
rules:
# A create cannot be limited by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [scalebridge]
  verbs: [get, update]
# The server's own CA and certificate.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [scalebridge-tls]
  verbs: [get, update]
---
# Source: scalebridge/templates/rbac-guard.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: scalebridge:guard
  namespace: scalebridge-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scalebridge:guard
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: scalebridge-system
---
# Source: scalebridge/templates/rbac-scalegroup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: scalebridge:member-clusters
  namespace: scalebridge-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scalebridge:member-clusters
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: scalebridge-system
---
# Source: scalebridge/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: scalebridge:server
  namespace: scalebridge-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scalebridge:server
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: scalebridge-system
---
# Source: scalebridge/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: scalebridge:authentication-reader
  namespace: kube-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: scalebridge-system
---
# Source: scalebridge/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: scalebridge
  namespace: scalebridge-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
spec:
  selector:
    app.kubernetes.io/name: scalebridge
  ports:
  - name: https
    port: 443
    targetPort: https
---
# Source: scalebridge/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scalebridge
  namespace: scalebridge-system
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: scalebridge
  template:
    metadata:
      labels:
        app.kubernetes.io/name: scalebridge
        app.kubernetes.io/version: "v0.3.0"
    spec:
      serviceAccountName: scalebridge
      # The shutdown delay, and the minute that a request may take.
      terminationGracePeriodSeconds: 75
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: apiserver
        image: "scalebridge:v0.3.0"
        imagePullPolicy: IfNotPresent
        args:
        - --secure-port=10250
        - --namespace=scalebridge-system
        - --data-dir=/var/lib/scalebridge/etcd
        - --tls-secret=scalebridge-tls
        - --serve-openshift-group=true
        - --register-openshift-group
        - --rollout-guard=Enabled
        - --guard-window=6m
        - --guard-startup=180s
        ports:
        - name: https
          containerPort: 10250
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
          limits:
            memory: 1Gi
          requests:
            cpu: 250m
            memory: 256Mi
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: data, mountPath: /var/lib/scalebridge}
        - {name: sockets, mountPath: /tmp}
      volumes:
      - name: data
        persistentVolumeClaim:
          claimName: "scalebridge"
      - name: sockets
        emptyDir: {medium: Memory, sizeLimit: 1Mi}
      priorityClassName: system-cluster-critical
---
# Source: scalebridge/templates/apiservices.yaml
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.apps.scalebridge.dev
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
spec:
  group: apps.scalebridge.dev
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service:
    name: scalebridge
    namespace: scalebridge-system
    port: 443
---
# Source: scalebridge/templates/apiservices.yaml
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.scalebridge.dev
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
spec:
  group: scalebridge.dev
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service:
    name: scalebridge
    namespace: scalebridge-system
    port: 443
---
# Source: scalebridge/templates/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: scalebridge
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    admissions.enforcer/disabled: "true"
    argocd.argoproj.io/sync-options: Replace=false
webhooks:
- name: hpa-ref.scalebridge.dev
  admissionReviewVersions: [v1]
  clientConfig:
    service:
      name: scalebridge
      namespace: scalebridge-system
      port: 443
      path: /webhooks/hpa-ref
  failurePolicy: Ignore
  matchPolicy: Equivalent
  sideEffects: None
  timeoutSeconds: 1
  rules:
  - apiGroups: [autoscaling]
    apiVersions: [v2]
    operations: [CREATE, UPDATE]
    resources: [horizontalpodautoscalers]
    scope: Namespaced
  # Only stale references are sent, so no other HPA ever waits for the server.
  matchConditions:
  - name: stale-reference
    expression: >-
      object.?spec.?scaleTargetRef.?apiVersion.orValue('').matches(
        object.?spec.?scaleTargetRef.?kind.orValue('') == 'DeploymentConfig' ? '^((apps|extensions)?/)?[^/]*$' : '^((extensions)?/)?[^/]*$')
      && object.?spec.?scaleTargetRef.?kind.orValue('') in ['DeploymentConfig', 'Deployment', 'ReplicaSet']
- name: guard.scalebridge.dev
  admissionReviewVersions: [v1]
  clientConfig:
    service:
      name: scalebridge
      namespace: scalebridge-system
      port: 443
      path: /webhooks/guard
  failurePolicy: Ignore
  matchPolicy: Equivalent
  sideEffects: NoneOnDryRun
  timeoutSeconds: 1
  namespaceSelector:
    matchExpressions:
    - key: scalebridge.dev/guard
      operator: In
      values:
      - enabled
      - observe
  rules:
  - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: ["replicationcontrollers/scale"], scope: Namespaced}
  - {apiGroups: ["acid.zalan.do"], apiVersions: ["*"], operations: [UPDATE], resources: ["postgresqls/scale"], scope: Namespaced}
  - {apiGroups: ["apps"], apiVersions: ["*"], operations: [UPDATE], resources: ["deployments/scale","replicasets/scale","statefulsets/scale"], scope: Namespaced}
  - {apiGroups: ["argoproj.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["rollouts/scale"], scope: Namespaced}
  - {apiGroups: ["compute.functionmesh.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["functions/scale","sinks/scale","sources/scale"], scope: Namespaced}
  - {apiGroups: ["dragonflydb.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["dragonflies/scale"], scope: Namespaced}
  - {apiGroups: ["elasticsearch.k8s.elastic.co"], apiVersions: ["*"], operations: [UPDATE], resources: ["elasticsearches/scale"], scope: Namespaced}
  - {apiGroups: ["k8s.mariadb.com"], apiVersions: ["*"], operations: [UPDATE], resources: ["maxscales/scale"], scope: Namespaced}
  - {apiGroups: ["opensearch.org"], apiVersions: ["*"], operations: [UPDATE], resources: ["opensearchclusters/scale"], scope: Namespaced}
  - {apiGroups: ["operator.victoriametrics.com"], apiVersions: ["*"], operations: [UPDATE], resources: ["vmclusters/scale"], scope: Namespaced}
  - {apiGroups: ["postgresql.cnpg.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["poolers/scale"], scope: Namespaced}
  - {apiGroups: ["ray.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["rayclusters/scale"], scope: Namespaced}
  - {apiGroups: ["serving.knative.dev"], apiVersions: ["*"], operations: [UPDATE], resources: ["revisions/scale"], scope: Namespaced}
  - {apiGroups: ["work.karmada.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["resourcebindings/scale"], scope: Namespaced}
  matchConditions:
  - name: not-ours
    expression: "request.userInfo.username != \"system:serviceaccount:scalebridge-system:scalebridge\""
  # The control plane's other users are sent so that an HPA which writes as one of them is noticed.
  - name: may-be-an-autoscaler
    expression: "request.userInfo.username.startsWith('system:') || request.userInfo.username in []"
- name: keep-count.scalebridge.dev
  admissionReviewVersions: [v1]
  clientConfig:
    service:
      name: scalebridge
      namespace: scalebridge-system
      port: 443
      path: /webhooks/keep-count
  failurePolicy: Ignore
  matchPolicy: Equivalent
  # A call that has timed out would be made again too. A later webhook that defaults the count finds it there.
  reinvocationPolicy: Never
  sideEffects: NoneOnDryRun
  timeoutSeconds: 1
  namespaceSelector:
    matchExpressions:
    - key: scalebridge.dev/keep-count
      operator: In
      values:
      - enabled
      - observe
  rules:
  - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["replicationcontrollers"], scope: Namespaced}
  - {apiGroups: ["acid.zalan.do"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["postgresqls"], scope: Namespaced}
  - {apiGroups: ["apps"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["deployments","replicasets","statefulsets"], scope: Namespaced}
  - {apiGroups: ["argoproj.io"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["rollouts"], scope: Namespaced}
  - {apiGroups: ["compute.functionmesh.io"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["functions","sinks","sources"], scope: Namespaced}
  - {apiGroups: ["dragonflydb.io"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["dragonflies"], scope: Namespaced}
  - {apiGroups: ["elasticsearch.k8s.elastic.co"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["elasticsearches"], scope: Namespaced}
  - {apiGroups: ["k8s.mariadb.com"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["maxscales"], scope: Namespaced}
  - {apiGroups: ["opensearch.org"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["opensearchclusters"], scope: Namespaced}
  - {apiGroups: ["operator.victoriametrics.com"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["vmclusters"], scope: Namespaced}
  - {apiGroups: ["postgresql.cnpg.io"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["poolers"], scope: Namespaced}
  - {apiGroups: ["ray.io"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["rayclusters"], scope: Namespaced}
  - {apiGroups: ["serving.knative.dev"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["revisions"], scope: Namespaced}
  - {apiGroups: ["work.karmada.io"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["resourcebindings"], scope: Namespaced}
  - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: ["replicationcontrollers/scale"], scope: Namespaced}
  - {apiGroups: ["acid.zalan.do"], apiVersions: ["*"], operations: [UPDATE], resources: ["postgresqls/scale"], scope: Namespaced}
  - {apiGroups: ["apps"], apiVersions: ["*"], operations: [UPDATE], resources: ["deployments/scale","replicasets/scale","statefulsets/scale"], scope: Namespaced}
  - {apiGroups: ["argoproj.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["rollouts/scale"], scope: Namespaced}
  - {apiGroups: ["compute.functionmesh.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["functions/scale","sinks/scale","sources/scale"], scope: Namespaced}
  - {apiGroups: ["dragonflydb.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["dragonflies/scale"], scope: Namespaced}
  - {apiGroups: ["elasticsearch.k8s.elastic.co"], apiVersions: ["*"], operations: [UPDATE], resources: ["elasticsearches/scale"], scope: Namespaced}
  - {apiGroups: ["k8s.mariadb.com"], apiVersions: ["*"], operations: [UPDATE], resources: ["maxscales/scale"], scope: Namespaced}
  - {apiGroups: ["opensearch.org"], apiVersions: ["*"], operations: [UPDATE], resources: ["opensearchclusters/scale"], scope: Namespaced}
  - {apiGroups: ["operator.victoriametrics.com"], apiVersions: ["*"], operations: [UPDATE], resources: ["vmclusters/scale"], scope: Namespaced}
  - {apiGroups: ["postgresql.cnpg.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["poolers/scale"], scope: Namespaced}
  - {apiGroups: ["ray.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["rayclusters/scale"], scope: Namespaced}
  - {apiGroups: ["serving.knative.dev"], apiVersions: ["*"], operations: [UPDATE], resources: ["revisions/scale"], scope: Namespaced}
  - {apiGroups: ["work.karmada.io"], apiVersions: ["*"], operations: [UPDATE], resources: ["resourcebindings/scale"], scope: Namespaced}
  matchConditions:
  # Of the writes to a Scale only the server's own are sent: to disown a count that it gives back, and to see that this webhook is called.
  - name: not-ours
    expression: >-
      request.?subResource.orValue('') == '' ? request.userInfo.username != "system:serviceaccount:scalebridge-system:scalebridge"
      : request.userInfo.username == "system:serviceaccount:scalebridge-system:scalebridge" && request.?options.?fieldManager.orValue('') == 'scalebridge-keep-count'
  # Of Kubernetes' own workloads the count is known. Another kind can have it anywhere in its spec.
  # A writer whose kept count may yet be given back is heard in any case, since it may no longer want that.
  - name: may-change-the-count
    expression: >-
      request.?subResource.orValue('') != '' ? true
      : request.userInfo.username == 'system:serviceaccount:kube-system:deployment-controller' ? false
      : request.operation == 'CREATE' ? !(request.resource.resource in ['replicasets', 'replicationcontrollers'] && has(object.metadata.ownerReferences))
      : (request.resource.group in ['', 'apps'] && request.resource.resource in ['deployments', 'statefulsets', 'replicasets', 'replicationcontrollers']
      ? object.spec.?replicas != oldObject.spec.?replicas : object.?spec != oldObject.?spec)
      || [oldObject.metadata.?annotations[?'scalebridge.dev/kept-counts'].orValue('')].exists(kept,
      kept.contains('"until":') && kept.contains('"manager":"' + request.?options.?fieldManager.orValue('')))
