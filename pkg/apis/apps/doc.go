// +k8s:deepcopy-gen=package

// Package apps holds the internal types of DeploymentConfig, which both of its API groups share.
// Package v1 documents the fields. Clients use that package: this one changes with the server.
package apps
