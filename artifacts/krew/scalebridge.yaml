# The head of the krew manifest. render.sh fills in the version and adds one platform for each archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: scalebridge
spec:
  version: @VERSION@
  homepage: https://scalebridge.dev
  shortDescription: Explain why an HPA is not scaling, and mend it
  description: |
    Walks the chain that a HorizontalPodAutoscaler depends on, from its
    reference to its metrics, and prints the first broken link with a command
    that mends it. That works on any cluster. It also migrates DeploymentConfig
    manifests, and puts Scalebridge's ScaleTargets in front of workloads.
  platforms:
