apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: spicedb
  annotations:
    scalebridge.dev/resource: spicedbclusters
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: A SpiceDBCluster whose count is a number, not a string.
    scalebridge.dev/tested-on: source and CRD at authzed/spicedb-operator@8475347
spec:
  group: authzed.com
  kind: SpiceDBCluster
  mapping:
    replicasPath: .spec.config.replicas
    defaultReplicas: 'self.spec.config.datastoreEngine == "memory" ? 1 : 2'
    selector: '{"app.kubernetes.io/instance": self.metadata.name + "-spicedb"}'
    # The memory engine keeps everything in its one pod.
    minReplicas: &memory 'self.spec.config.datastoreEngine == "memory" ? optional.of(1) : optional.none()'
    maxReplicas: *memory
