// Package guard decides how much of an autoscaler's increase to grant around a rollout.
//
// The HorizontalPodAutoscaler multiplies a usage ratio by the pods that it selects, and writes the
// product as the replica count. While a rollout runs extra pods, a metric that is the same in
// every pod therefore asks for more replicas although it is below its target, and each answer adds
// more pods. [Propose] redoes the HPA's arithmetic and sets beside it what each metric needs
// without that error. [Decide] grants the largest need.
//
// The package does no I/O: values go in, and a decision comes out with its reason.
package guard
