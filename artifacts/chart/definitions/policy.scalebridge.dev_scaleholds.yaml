---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: scaleholds.policy.scalebridge.dev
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
                  rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')
                    && duration(self) > duration('0s')
            type: object
            x-kubernetes-validations:
            - message: 'the hold has nothing to do: set minReplicas, minReplicasOf
                or freeze'
              reason: FieldValueRequired
              rule: has(self.minReplicas) || has(self.minReplicasOf) || has(self.freeze)
            - fieldPath: .targetRef
              message: 'minReplicas, minReplicasOf and whileMetricsMissingFor are
                for one workload: name it, or set only freeze to hold the whole namespace'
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
                description: observedGeneration is the generation of the spec that
                  the status tells of.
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
