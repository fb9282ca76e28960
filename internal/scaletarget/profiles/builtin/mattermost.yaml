apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: mattermost
  annotations:
    scalebridge.dev/resource: mattermosts
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The app servers of a Mattermost.
    scalebridge.dev/tested-on: source and CRD at mattermost/mattermost-operator@07a736b
spec:
  group: installation.mattermost.com
  kind: Mattermost
  mapping:
    replicasPath: .spec.replicas
    # The operator replaces a size with the count that goes with it.
    defaultReplicas: 'self.spec.?size.orValue("") == "" ? optional.of(2) : optional.none()'
    # status.replicas starts from 0 at each health check, which may end early, so the pods are counted.
    selector: '{"app": "mattermost", "installation.mattermost.com/installation": self.metadata.name}'
