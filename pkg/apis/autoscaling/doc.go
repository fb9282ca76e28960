// +k8s:deepcopy-gen=package

// Package autoscaling holds the internal Scale, and its conversions from and to every version of
// Scale that clients have sent.
package autoscaling
