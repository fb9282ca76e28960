apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata:
  name: awx-component
  annotations:
    scalebridge.dev/resource: awxs
    scalebridge.dev/chosen: if-needed
    kubernetes.io/description: The web or task pods of an AWX.
    scalebridge.dev/tested-on: source and CRD at ansible/awx-operator@1bc3422
spec:
  group: awx.ansible.com
  kind: AWX
  mapping:
    # The operator ignores a count that it is told not to manage.
    components: '["task", "web"].filter(c, self.spec[?(c + "_manage_replicas")].orValue(true))'
    replicasPath: .spec.$(component)_replicas
    defaultReplicas: self.spec.?replicas.orValue(1)
    selector: '{"app.kubernetes.io/name": self.metadata.name + "-" + component, "app.kubernetes.io/part-of": self.metadata.name}'
