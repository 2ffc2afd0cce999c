apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: $NAME}
spec:
  role: KarpenterNodeRole-sandbox
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: $SUBNETS}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: sandbox}}]
