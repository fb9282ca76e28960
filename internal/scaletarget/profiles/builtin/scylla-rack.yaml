apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: scylla-rack
  annotations:
    scalebridge.dev/resource: scyllaclusters
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The rack of a ScyllaCluster whose name is the component.
    scalebridge.dev/tested-on: source and CRD at scylladb/scylla-operator@adefed4
spec:
  group: scylla.scylladb.com
  kind: ScyllaCluster
  mapping:
    replicasPath: .spec.datacenter.racks[?(@.name=="$(component)")].members
    defaultReplicas: 0
    # The members in the status only repeat the StatefulSet's desired count, so the pods are counted.
    selector: '{"app": "scylla", "scylla/cluster": self.metadata.name, "scylla/rack": component}'
    scaleDown: Deny
