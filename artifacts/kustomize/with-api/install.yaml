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
# Source: scalebridge/templates/holds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: scaleholds.policy.scalebridge.dev
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: policy.scalebridge.dev
  names:
    kind: ScaleHold
    listKind: ScaleHoldList
    plural: scaleholds
    shortNames:
    - hold
    - holds
    singular: scalehold
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRef.kind
      name: Kind
      priority: 1
      type: string
    - jsonPath: .spec.targetRef.name
      name: Target
      type: string
    - jsonPath: .status.minReplicas
      name: Floor
      type: integer
    - jsonPath: .spec.freeze
      name: Freeze
      type: string
    - jsonPath: .status.conditions[?(@.type=="Active")].status
      name: Active
      type: string
    - jsonPath: .status.conditions[?(@.type=="Active")].reason
      name: Status
      type: string
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          ScaleHold puts a floor under a count that a HorizontalPodAutoscaler sets, or freezes it, with no edit to the autoscaler.
          Of several holds the highest floor wins, and a floor wins over a freeze. Nothing is held while no Scalebridge server runs.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says what is held, and when.
            properties:
              freeze:
                description: freeze keeps autoscalers from lowering the count (Decreases),
                  or from changing it (All). A count that a person sets stands.
                enum:
                - Decreases
                - All
                type: string
              from:
                description: from is when the hold begins, such as 2027-01-02T06:00:00Z.
                  Left out, it begins at once.
                format: date-time
                pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              minReplicas:
                description: |-
                  minReplicas is a floor. The count is raised to it, and load can take it higher. It stops at the autoscaler's
                  maxReplicas and at the target's own bounds. It leaves a workload at 0, unless KEDA or the autoscaler has put it to sleep.
                format: int32
                minimum: 1
                type: integer
              minReplicasOf:
                description: minReplicasOf is a floor that follows the count of another
                  workload in the namespace. Beside minReplicas, the higher one applies.
                properties:
                  apiVersion:
                    description: apiVersion is the workload's group and version, such
                      as apps/v1.
                    maxLength: 317
                    pattern: ^([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*$
                    type: string
                  kind:
                    description: kind is the workload's kind, such as Deployment.
                    maxLength: 63
                    pattern: ^[A-Za-z][-A-Za-z0-9]*$
                    type: string
                  name:
                    description: name is the workload's name.
                    maxLength: 253
                    pattern: ^[^./%][^/%]*$
                    type: string
                  percent:
                    default: 100
                    description: percent is the share of that count, which is rounded
                      up. Defaults to 100.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                required:
                - apiVersion
                - kind
                - name
                type: object
              reason:
                description: reason is free text, which Events and the kubectl plugin
                  show.
                maxLength: 512
                type: string
              targetRef:
                description: |-
                  targetRef is what the autoscaler's scaleTargetRef names. Left out, it is every workload in the
                  namespace that an autoscaler targets, and only freeze is allowed.
                properties:
                  apiVersion:
                    description: apiVersion is the workload's group and version, such
                      as apps/v1.
                    maxLength: 317
                    pattern: ^([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*$
                    type: string
                  kind:
                    description: kind is the workload's kind, such as Deployment.
                    maxLength: 63
                    pattern: ^[A-Za-z][-A-Za-z0-9]*$
                    type: string
                  name:
                    description: name is the workload's name.
                    maxLength: 253
                    pattern: ^[^./%][^/%]*$
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              until:
                description: |-
                  until is when the hold ends. The count then stays for the autoscaler's scale-down stabilization window, and falls
                  by its policies. Left out, the hold lasts until it is deleted, which ends it at once.
                format: date-time
                pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              whileMetricsMissingFor:
                description: |-
                  whileMetricsMissingFor is a duration, such as 5m. The hold is then active only once the autoscaler has had
                  no metrics for that long, although a pod was ready, and until it has them again.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration above 0, such as 90s or 5m
                  rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$') &&
                    duration(self) > duration('0s')
            type: object
            x-kubernetes-validations:
            - message: 'the hold has nothing to do: set minReplicas, minReplicasOf or
                freeze'
              reason: FieldValueRequired
              rule: has(self.minReplicas) || has(self.minReplicasOf) || has(self.freeze)
            - fieldPath: .targetRef
              message: 'minReplicas, minReplicasOf and whileMetricsMissingFor are for
                one workload: name it, or set only freeze to hold the whole namespace'
              reason: FieldValueRequired
              rule: has(self.targetRef) || !has(self.minReplicas) && !has(self.minReplicasOf)
                && !has(self.whileMetricsMissingFor)
            - fieldPath: .until
              message: must be later than spec.from
              rule: '!has(self.from) || !has(self.until) || self.from < self.until'
            - fieldPath: .minReplicasOf
              message: must name another workload than spec.targetRef; to keep a count
                from falling, set freeze to Decreases
              rule: '!has(self.targetRef) || !has(self.minReplicasOf) || self.minReplicasOf.kind
                != self.targetRef.kind || self.minReplicasOf.name != self.targetRef.name
                || self.minReplicasOf.apiVersion.find(''^.*/'') != self.targetRef.apiVersion.find(''^.*/'')'
          status:
            description: status is what the server last saw. Only the server writes
              it.
            properties:
              conditions:
                description: conditions has Active, whose reason and message say what
                  the hold does, or why it does nothing.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              ended:
                description: ended has the limits that have ended or fallen by themselves,
                  for as long as they still keep the count from falling.
                items:
                  description: EndedLimits count as if the autoscaler had asked for
                    them until they ended.
                  properties:
                    freeze:
                      description: freeze is the freeze in effect.
                      enum:
                      - Decreases
                      - All
                      type: string
                    minReplicas:
                      description: minReplicas is the floor in effect.
                      format: int32
                      type: integer
                    time:
                      description: time is when they ended.
                      format: date-time
                      type: string
                  required:
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              freeze:
                description: freeze is the freeze in effect.
                enum:
                - Decreases
                - All
                type: string
              minReplicas:
                description: minReplicas is the floor in effect.
                format: int32
                type: integer
              observedGeneration:
                description: observedGeneration is the generation of the spec that the
                  status tells of.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: scalebridge/templates/holds.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:holds
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
rules:
- apiGroups: [policy.scalebridge.dev]
  resources: [scaleholds]
  verbs: [list, watch]
- apiGroups: [policy.scalebridge.dev]
  resources: [scaleholds/status]
  verbs: [update]
---
# Source: scalebridge/templates/holds.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scalehold-view
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [policy.scalebridge.dev]
  resources: [scaleholds, scaleholds/status]
  verbs: [get, list, watch]
---
# Source: scalebridge/templates/holds.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:scalehold-edit
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [policy.scalebridge.dev]
  resources: [scaleholds]
  verbs: [create, update, patch, delete, deletecollection]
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
# Source: scalebridge/templates/holds.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scalebridge:holds
  labels:
    app.kubernetes.io/name: scalebridge
    app.kubernetes.io/version: "v0.3.0"
  annotations:
    argocd.argoproj.io/sync-options: PruneLast=true
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scalebridge:holds
subjects:
- kind: ServiceAccount
  name: scalebridge
  namespace: scalebridge-system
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
