apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: knative-revision
  annotations:
    scalebridge.dev/resource: revisions
    scalebridge.dev/tested-on: source and CRD at knative/serving@98e5ef9
    kubernetes.io/description: The count that Knative's autoscaler chose for a Revision. Read-only.
spec:
  group: serving.knative.dev
  kind: Revision
  mapping:
    replicasExpression: self.status.desiredReplicas
    statusReplicas: self.status.?actualReplicas
    selector: '{"serving.knative.dev/revisionUID": self.metadata.uid}'
