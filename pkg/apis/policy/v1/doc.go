// +k8s:deepcopy-gen=package
// +groupName=policy.scalebridge.dev

// Package v1 is the policy.scalebridge.dev/v1 API: ScaleHold. The host stores it, as a custom resource, so it works without Scalebridge's own API.
package v1
