apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: $NAME}
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: $CLASS}
  requirements: []
  resources: {requests: {cpu: "$CPU"}}
