object:
  apiVersion: serving.kserve.io/v1beta1
  kind: InferenceService
  metadata: {name: iris}
  spec:
    predictor:
      minReplicas: 2
      maxReplicas: 2
      model: {modelFormat: {name: sklearn}, storageUri: "s3://models/iris"}
    transformer:
      minReplicas: 1
      maxReplicas: 6
      containers: [{name: main, image: example.com/server}]
  status: {deploymentMode: Standard}
pods:
- {count: 2, labels: {serving.kserve.io/inferenceservice: iris, component: predictor, app: isvc.iris-predictor}}
- {count: 3, labels: {serving.kserve.io/inferenceservice: iris, component: transformer, app: isvc.iris-transformer}}
cases:
- {component: predictor, replicas: 2, statusReplicas: 2, min: 1, selector: &predictor "component=predictor,serving.kserve.io/inferenceservice=iris"}
- {component: transformer, replicas: 3, statusReplicas: 3, min: 1, selector: &transformer "component=transformer,serving.kserve.io/inferenceservice=iris"}
- {component: transformer, set: {/metadata/annotations: {serving.kserve.io/autoscalerClass: none}}, replicas: 1, statusReplicas: 3, min: 0, selector: *transformer}
- {component: predictor, set: {/spec/predictor/minReplicas: null, /spec/predictor/maxReplicas: null}, replicas: 1, statusReplicas: 2, min: 1, selector: *predictor}
- {component: explainer, error: transformer}
- {component: predictor, set: {/status/deploymentMode: Knative}, error: predictor}
- {component: predictor, set: {/metadata/annotations: {serving.kserve.io/autoscalerClass: external}}, error: predictor}
