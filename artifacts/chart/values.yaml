image:
  # `make image REGISTRY=registry.example.com` pushes registry.example.com/scalebridge.
  repository: scalebridge
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The parts of the install. Turning one off is refused while its objects exist.
api:
  # With false, only the labels of namespaces and ScaleHolds work: there is no etcd, volume, APIService or DeploymentConfig.
  enabled: true
deploymentConfigs:
  # With false, the server has no right on pods beyond reading, and mends no stale reference in an HPA.
  enabled: true
scaleIn:
  # With true, a decrease takes idle pods and spares busy ones, in namespaces labelled scalebridge.dev/scale-in.
  # The server may then list nodes, and change two annotations of the pods in those namespaces.
  enabled: false
knative:
  # With true, superseded Revisions that fail are retired, in namespaces labelled scalebridge.dev/knative=retire.
  enabled: false

# To serve another API server than that of the cluster in which the server runs, such as Karmada's. This
# cluster then gets no right or registration: the ConfigMap scalebridge-served holds them, and Helm prints the steps.
servedCluster:
  # A Secret here, whose key kubeconfig is that of the ServiceAccount scalebridge there. The steps make it.
  kubeconfigSecret: ""
  # The DNS name under which that API server, without --enable-aggregator-routing, reaches this release's
  # Service, on servicePort. Defaults to scalebridge.<namespace>.svc.cluster.local.
  externalName: ""

# On the embedded etcd: 1, the default, or 3, which share one store. To change that in a running install, see
# docs/operations.md. On an external etcd or without the API: any number, and 2 by default.
replicas: null

etcd:
  # The https:// endpoints of an external etcd. With none, the server runs its own on a volume.
  servers: []
  # A Secret with ca.crt, tls.crt and tls.key for the external etcd.
  tlsSecret: ""

# The volume of the embedded etcd, one for each replica. Uninstalling the chart keeps it.
persistence:
  # For one replica only.
  existingClaim: ""
  # Defaults to the cluster's default class.
  storageClass: ""
  # Room for the 2 GiB quota, a copy while defragmenting, and the write-ahead log.
  size: 5Gi

# The identity of a store that is lost for good. The server's refusal to start names it.
acceptNewStore: ""

tls:
  # A kubernetes.io/tls Secret for scalebridge.<namespace>.svc. Without one, the server keeps its own CA.
  existingSecret: ""
  # With existingSecret: the PEM of its CA...
  caBundle: ""
  # ...or annotations that make a tool fill it in, such as cert-manager.io/inject-ca-from.
  injectorAnnotations: {}

# Serve DeploymentConfigs under apps.openshift.io too. Set it to false on OpenShift.
serveOpenShiftGroup: true
# The registry in which an ImageChange trigger finds its image.
imageStreamRegistry: ""

# The rollout guard's mode for objects that name none: Enabled, Observe or Disabled.
rolloutGuard: Enabled
guardWindow: 6m
# How long after turning ready a rollout's pod may use CPU to start without raising the count. 0 turns that off.
guardStartup: 180s
# Replaces the list of users whose writes count as an autoscaler's.
autoscalerUsers: []
# Replaces the list of field managers whose counts keep-count lets through: kubectl-edit, kubectl-patch, argocd-server and Mozilla.
countSetters: []

# What the server may do to each kind of target, by <resource>.<group>, on top of built-in-targets.yaml:
# Scale (its /scale), Patch (the object too), Read, or None to take a built-in rule away.
# Without the API, the server gets no more than /scale, and get on the object. The webhooks name these kinds,
# and the server adds others that HPAs target, unless api.enabled is false and tls.existingSecret is set.
#   rayclusters.ray.io: None
#   widgets.example.com: Patch
targets: {}

# The kinds that the server may read as parameters of admission policies, by <resource>.<group> or *.<group>, on top
# of built-in-policy-parameters.yaml: Read, or None to take a built-in rule away. Secrets are refused.
#   replicalimits.example.com: Read
#   configmaps: None
policyParameters: {}

# The webhooks, which the labels of namespaces and ScaleHolds need, and which mend stale references in HorizontalPodAutoscalers.
webhook:
  enabled: true

# The port of the container, and that of the Service.
port: 10250
servicePort: 443
# For clusters whose control plane cannot reach pod addresses. Choose another port: the kubelet has 10250.
hostNetwork: false

# Closes every port but the server's, and opens that of the embedded etcd's members only to each other. It has no effect with hostNetwork.
networkPolicy:
  enabled: false
  # The peers that may connect, which must include kube-apiserver and your scraper. With none, anyone may.
  from: []
  # Egress rules, which must allow kube-apiserver, and any external etcd or member cluster. With none, all is allowed.
  egress: []

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  prometheusRule: false
  # The URL of your copy of this repository. Each alert's runbook_url is docs/troubleshooting.md under it.
  runbookBaseURL: ""
  # Ships dashboard.json in a ConfigMap, with the label that Grafana's sidecar looks for.
  dashboard: false
  labels: {}

resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

# On OpenShift, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

# A system-* class comes with a ResourceQuota, without which GKE refuses the pod.
priorityClassName: system-cluster-critical
extraArgs: []
# For the files that extraArgs name, such as that of --encryption-provider-config.
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
