apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: $NAME}
spec:
  $SPEC
  disruption:
    consolidateAfter: 0s
    budgets: [{nodes: "$BUDGET"}]
  template:
    metadata:
      labels: {role: $ROLE}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: $CLASS}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [$MARKETS]}]
