apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: knative-revision
  annotations:
    scalebridge.dev/resource: revisions
    scalebridge.dev/tested-on: source and CRD at knative/serving@98e5ef9
    kubernetes.io/description: The count that Knative's autoscaler chose for a Revision, or else that of its pods. Read-only.
spec:
  group: serving.knative.dev
  kind: Revision
  mapping:
    replicasExpression: self.?status.?desiredReplicas.orValue(0)
    # An autoscaler without metrics reports no count, or 0, or in reserve its last one. The pods then
    # stand for it. They are the observed count too: actualReplicas has only the ready ones.
    effectiveReplicas: |-
      replicas == 0 ||
      self.metadata.?labels[?"serving.knative.dev/routingState"].orValue("") == "reserve" && self.status.?actualReplicas.orValue(0) == 0
        ? optional.none() : optional.of(replicas)
    selector: '{"serving.knative.dev/revisionUID": self.metadata.uid}'
