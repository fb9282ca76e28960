apiVersion: v2
name: scalebridge
description: An aggregated API server that gives any workload a correct Scale, for the stock HorizontalPodAutoscaler.
type: application
version: 0.3.0
appVersion: v0.3.0
kubeVersion: ">=1.30.0-0"
keywords: [autoscaling, hpa, scale, deploymentconfig]
