object:
  apiVersion: pxc.percona.com/v1
  kind: PerconaXtraDBCluster
  metadata: {name: shop}
  spec:
    pxc: {size: 3}
    haproxy: {enabled: true, size: 2}
    proxysql: {enabled: false, size: 2}
  status:
    pxc: {size: 3, ready: 3}
    haproxy: {size: 2, ready: 2}
pods:
- {count: 2, labels: {app.kubernetes.io/name: percona-xtradb-cluster, app.kubernetes.io/instance: shop, app.kubernetes.io/component: haproxy}}
- {count: 3, labels: {app.kubernetes.io/name: percona-xtradb-cluster, app.kubernetes.io/instance: shop, app.kubernetes.io/component: pxc}}
cases:
- {component: haproxy, replicas: 2, statusReplicas: 2, min: 2, selector: "app.kubernetes.io/component=haproxy,app.kubernetes.io/instance=shop,app.kubernetes.io/name=percona-xtradb-cluster"}
- {component: haproxy, set: {/spec/unsafeFlags: {proxySize: true}}, replicas: 2, statusReplicas: 2, min: 1, selector: "app.kubernetes.io/component=haproxy,app.kubernetes.io/instance=shop,app.kubernetes.io/name=percona-xtradb-cluster"}
- {component: haproxy, set: {/spec/pause: true}, replicas: 0, statusReplicas: 2, min: 2, selector: "app.kubernetes.io/component=haproxy,app.kubernetes.io/instance=shop,app.kubernetes.io/name=percona-xtradb-cluster"}
- {component: pxc, replicas: 3, statusReplicas: 3, min: 3, max: 5, allowed: [3, 5], refused: [1, 4, 7], selector: "app.kubernetes.io/component=pxc,app.kubernetes.io/instance=shop,app.kubernetes.io/name=percona-xtradb-cluster"}
- {component: pxc, set: {/spec/unsafeFlags: {pxcSize: true}}, replicas: 3, statusReplicas: 3, min: 1, allowed: [1, 4, 7], selector: "app.kubernetes.io/component=pxc,app.kubernetes.io/instance=shop,app.kubernetes.io/name=percona-xtradb-cluster"}
- {component: proxysql, error: "it has: haproxy, pxc"}
