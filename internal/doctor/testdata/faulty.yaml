apiVersion: v1
kind: List
items:
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: unreadable}
    spec:
      limits: {cpu: "1e1.5"}
      template: {spec: {nodeClassRef: &class {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: orphan}
    spec:
      replicas: 1
      template: {spec: {nodeClassRef: {<<: *class, name: missing}, requirements: []}}
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: barren}
    spec:
      template:
        spec:
          nodeClassRef: *class
          requirements:
            - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}
            - {key: kubernetes.io/arch, operator: In, values: [arm64]}
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata: {name: stuck, labels: {kind: claim}}
    spec: {nodeClassRef: *class, requirements: []}
