# Values of the chart, for an install that only serves the labels and ScaleHolds. Put your own registry here.
image:
  repository: registry.example.com/scalebridge
api:
  enabled: false
