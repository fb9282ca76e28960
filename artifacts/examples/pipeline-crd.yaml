# A made-up kind to try profiles on. Its counts are in a list, where a CRD's own /scale cannot reach.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipelines.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Pipeline, plural: pipelines}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              stages:
                type: array
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    workers: {type: integer, minimum: 0, maximum: 50}
                    maxWorkers: {type: integer}
