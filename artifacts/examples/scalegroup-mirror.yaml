# Each cluster's own HPA scales its Deployment "api". The Deployment "api-total" follows their sum.
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata:
  name: api
spec:
  policy: Observe
  members:
  - name: here
    targetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  - name: east
    cluster: east
    targetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  mirrorTo: {apiVersion: apps/v1, kind: Deployment, name: api-total}
