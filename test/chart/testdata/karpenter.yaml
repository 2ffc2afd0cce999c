# The values of a typical release of Karpenter's chart.
settings: {clusterName: shop, interruptionQueue: shop, featureGates: {spotToSpotConsolidation: true}}
serviceAccount:
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::123456789012:role/shop-karpenter"}
controller:
  image: {repository: example.com/mirror/controller, tag: 1.14.1}
  resources: {requests: {cpu: 1, memory: 1Gi}, limits: {memory: 1Gi}}
  env: [{name: AWS_REGION, value: us-east-1}]
webhook: {enabled: false}
