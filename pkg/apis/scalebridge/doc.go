// +k8s:deepcopy-gen=package

// Package scalebridge holds the internal types of the scalebridge.dev group.
// Package v1 documents the fields. Clients use that package: this one changes with the server.
package scalebridge
