object:
  apiVersion: serving.knative.dev/v1
  kind: Revision
  metadata: {name: web-00001, uid: 6f1c}
  spec: {containers: [{name: main, image: example.com/server}]}
  status: {desiredReplicas: 4, actualReplicas: 3}
pods:
- {count: 3, labels: {serving.knative.dev/revisionUID: 6f1c, serving.knative.dev/revision: web-00001}}
cases:
- {replicas: 4, statusReplicas: 3, selector: serving.knative.dev/revisionUID=6f1c}
- {set: {/status: {}}, error: "no such key: desiredReplicas"}
