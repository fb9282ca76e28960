# On a Karmada control plane: sum what two clusters in pull mode report for the Deployment "api".
# The reports include a rollout's surge, so "api-total" must not be propagated to the members.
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
  mirrorTo: {apiVersion: apps/v1, kind: Deployment, name: api-total}
