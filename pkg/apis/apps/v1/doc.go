// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=scalebridge.dev/scalebridge/pkg/apis/apps
// +k8s:defaulter-gen=TypeMeta
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=dev.scalebridge.apps.v1
// +groupName=apps.scalebridge.dev
// +groupGoName=Apps

// Package v1 is the apps.scalebridge.dev/v1 API, in which DeploymentConfigs are stored.
package v1
