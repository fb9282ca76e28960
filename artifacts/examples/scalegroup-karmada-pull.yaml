# On a Karmada control plane: what the member clusters report for the Deployment "api". No connection
# to them is needed, so this works in pull mode too.
#
# The sum over whichever clusters it is scheduled to, kept in the Deployment "api-total".
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata:
  name: api-everywhere
spec:
  targetRef: {apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, name: api-deployment}
---
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata:
  name: api-total
spec:
  policy: Observe
  members:
  - name: everywhere
    targetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: api-everywhere}
  mirrorTo: {apiVersion: apps/v1, kind: Deployment, name: api-total}
---
# The part of it that runs in two chosen clusters.
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata:
  name: api-edge-1
spec:
  targetRef: {apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, name: api-deployment}
  component: edge-1
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata:
  name: api-edge-2
spec:
  targetRef: {apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, name: api-deployment}
  component: edge-2
---
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata:
  name: api-edge
spec:
  policy: Observe
  members:
  - name: edge-1
    targetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: api-edge-1}
  - name: edge-2
    targetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: api-edge-2}
