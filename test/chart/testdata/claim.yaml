apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: default-1, finalizers: [karpenter.sh/termination]}
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
  requirements: []
