# The made-up kind of pipeline-crd.yaml has no operator. This stands in for the one pod that it would run for the stage "encode".
apiVersion: v1
kind: Pod
metadata:
  name: video-encode-0
  labels: {example.com/pipeline: video, example.com/stage: encode}
spec:
  containers:
  - name: worker
    image: nginxinc/nginx-unprivileged:1.27
    resources:
      requests: {cpu: 200m}
