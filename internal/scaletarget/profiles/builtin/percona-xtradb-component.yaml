apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: percona-xtradb-component
  annotations:
    scalebridge.dev/resource: perconaxtradbclusters
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The haproxy, proxysql or pxc (the database) of a PerconaXtraDBCluster.
    scalebridge.dev/tested-on: source and CRD at percona/percona-xtradb-cluster-operator@b3b0b10
spec:
  group: pxc.percona.com
  kind: PerconaXtraDBCluster
  mapping:
    components: '["haproxy", "proxysql"].filter(c, self.spec[?c].?enabled.orValue(false)) + ["pxc"]'
    replicasPath: .spec.$(component).size
    # The sizes in the status only repeat the desired counts, so the pods are counted.
    selector: |-
      {
        "app.kubernetes.io/name": "percona-xtradb-cluster",
        "app.kubernetes.io/instance": self.metadata.name,
        "app.kubernetes.io/component": component
      }
    # The database is a quorum.
    scaleDown: Deny
  # The CRD accepts any size, but the operator stops reconciling at one that it finds unsafe.
  variants:
  - components: [haproxy, proxysql]
    mapping:
      effectiveReplicas: 'self.spec.?pause.orValue(false) ? 0 : replicas'
      minReplicas: 'self.spec.?unsafeFlags.?proxySize.orValue(false) ? 1 : 2'
      scaleDown: Allow
  - components: [pxc]
    mapping:
      minReplicas: 'self.spec.?unsafeFlags.?pxcSize.orValue(false) ? 1 : 3'
      maxReplicas: 'self.spec.?unsafeFlags.?pxcSize.orValue(false) ? optional.none() : optional.of(5)'
      allowedReplicas: self.spec.?unsafeFlags.?pxcSize.orValue(false) || replicas % 2 == 1
