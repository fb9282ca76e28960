# A Pipeline, and a Scale for one of its stages. It needs pipeline-crd.yaml and scaleprofile.yaml.
apiVersion: example.com/v1
kind: Pipeline
metadata:
  name: video
spec:
  stages:
  - {name: decode, workers: 2}
  - {name: encode, maxWorkers: 8}
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata:
  name: video-encode
spec:
  targetRef: {apiVersion: example.com/v1, kind: Pipeline, name: video}
  component: encode
  externalChanges: Revert
