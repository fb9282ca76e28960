object:
  apiVersion: authzed.com/v1alpha1
  kind: SpiceDBCluster
  metadata: {name: authz}
  spec:
    secretName: authz
    config: {datastoreEngine: postgres, replicas: 3}
pods:
- {count: 3, labels: {app.kubernetes.io/instance: authz-spicedb, authzed.com/cluster: authz, authzed.com/cluster-component: spicedb}}
- {count: 1, labels: {app.kubernetes.io/instance: authz, authzed.com/cluster: authz, authzed.com/cluster-component: migration-job}}
cases:
- {replicas: 3, statusReplicas: 3, selector: "app.kubernetes.io/instance=authz-spicedb"}
- {set: {/spec/config: {datastoreEngine: postgres}}, replicas: 2, statusReplicas: 3, selector: "app.kubernetes.io/instance=authz-spicedb"}
- {set: {/spec/config: {datastoreEngine: memory}}, replicas: 1, statusReplicas: 3, min: 1, max: 1, selector: "app.kubernetes.io/instance=authz-spicedb"}
- {set: {/spec/config/replicas: "3"}, error: .spec.config.replicas is}
