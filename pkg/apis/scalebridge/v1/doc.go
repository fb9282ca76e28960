// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=scalebridge.dev/scalebridge/pkg/apis/scalebridge
// +k8s:defaulter-gen=TypeMeta
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=dev.scalebridge.v1
// +groupName=scalebridge.dev

// Package v1 is the scalebridge.dev/v1 API: ScaleTarget, ScaleProfile and ScaleGroup.
package v1
