# Apply this in a member cluster, in the namespace of the workloads. It is all that the identity in
# the cluster's kubeconfig needs for the Deployment "worker".
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scalebridge-member
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: scalebridge-member
rules:
- apiGroups: [apps]
  resources: [deployments/scale]
  resourceNames: [worker]
  # An Observe group needs only get.
  verbs: [get, update]
# Optional. Without get its ready replicas are not known, and without watch it is polled every 2 seconds.
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [worker]
  verbs: [get, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: scalebridge-member
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: scalebridge-member}
subjects:
- {kind: ServiceAccount, name: scalebridge-member}
