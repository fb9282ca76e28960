// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=scalebridge.dev/scalebridge/pkg/apis/apps
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=dev.scalebridge.openshiftapps.v1
// +groupName=apps.openshift.io
// +groupGoName=OpenShiftApps

// Package v1 is the apps.openshift.io/v1 view of DeploymentConfig, wire-compatible with OpenShift's.
// It declares only the types that need a name of their own, and shares the rest with apps.scalebridge.dev/v1.
package v1
