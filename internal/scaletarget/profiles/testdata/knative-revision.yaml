object:
  apiVersion: serving.knative.dev/v1
  kind: Revision
  metadata: {name: web-00001, uid: 6f1c}
  spec: {containers: [{name: main, image: example.com/server}]}
  status: {desiredReplicas: 4, actualReplicas: 3}
pods:
- {count: 3, labels: {serving.knative.dev/revisionUID: 6f1c, serving.knative.dev/revision: web-00001}}
cases:
- {replicas: 4, statusReplicas: 3, selector: &selector serving.knative.dev/revisionUID=6f1c}
# Never ready, in the KPA class and in the HPA class.
- {set: {/status: {actualReplicas: 0}}, replicas: 3, statusReplicas: 3, selector: *selector}
- {set: {/status: {desiredReplicas: 0, actualReplicas: 3}}, replicas: 3, statusReplicas: 3, selector: *selector}
# Crashed, and then superseded.
- {set: {/status/actualReplicas: 0}, replicas: 4, statusReplicas: 3, selector: *selector}
- {set: {/status/actualReplicas: 0, /metadata/labels: {serving.knative.dev/routingState: reserve}}, replicas: 3, statusReplicas: 3, selector: *selector}
- {set: {/status: null}, replicas: 3, statusReplicas: 3, selector: *selector}
