object:
  apiVersion: installation.mattermost.com/v1beta1
  kind: Mattermost
  metadata: {name: chat}
  spec:
    replicas: 3
    licenseSecret: chat-license
    jobServer: {dedicatedJobServer: true}
  status: {replicas: 3, updatedReplicas: 3}
pods:
- {count: 3, labels: {app: mattermost, installation.mattermost.com/installation: chat, installation.mattermost.com/resource: chat}}
- {count: 1, labels: {app: mattermost-jobserver, installation.mattermost.com/installation: chat, installation.mattermost.com/resource: chat}}
cases:
- {replicas: 3, statusReplicas: 3, selector: "app=mattermost,installation.mattermost.com/installation=chat"}
- {set: {/spec: {}}, replicas: 2, statusReplicas: 3, selector: "app=mattermost,installation.mattermost.com/installation=chat"}
- {set: {/spec: {size: 1000users}}, error: is absent}
