// Package rules decides how much of an autoscaler's write to grant.
//
// The HorizontalPodAutoscaler multiplies a usage ratio by the pods that it measures, and writes the
// product as the count. That is right only while there is one ready pod for each replica, and all
// are alike. [Workload.Shape] says when that is not so. [Propose] then redoes the HPA's arithmetic,
// and sets beside it what each metric needs: the ratio of the busiest revision, times the replicas.
// A canary with a share of the traffic has that share of the pods, so each of them works as hard as
// it will when the rollout is over, whatever the metric is. [Decide] stores the largest need.
//
// The package does no I/O: values go in, and a decision comes out with its reason.
package rules
