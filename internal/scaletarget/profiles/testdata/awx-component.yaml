object:
  apiVersion: awx.ansible.com/v1beta1
  kind: AWX
  metadata: {name: tower}
  spec: {replicas: 2, web_replicas: 3}
pods:
- {count: 3, labels: {app.kubernetes.io/name: tower-web, app.kubernetes.io/part-of: tower, app.kubernetes.io/component: awx, app.kubernetes.io/managed-by: awx-operator}}
- {count: 2, labels: {app.kubernetes.io/name: tower-task, app.kubernetes.io/part-of: tower, app.kubernetes.io/component: awx, app.kubernetes.io/managed-by: awx-operator}}
cases:
- {component: web, replicas: 3, statusReplicas: 3, selector: "app.kubernetes.io/name=tower-web,app.kubernetes.io/part-of=tower"}
- {component: task, replicas: 2, statusReplicas: 2, selector: "app.kubernetes.io/name=tower-task,app.kubernetes.io/part-of=tower"}
- {component: web, set: {/spec/web_manage_replicas: false}, error: "it has: task"}
