# Pools that replace a drifted node at once and never consolidate. The classes and templates set many of the fields
# that go into a drift hash.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: al2023}
spec:
  role: KarpenterNodeRole-sandbox
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: sandbox}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: sandbox}}]
  tags: {team: shop, env: prod}
  detailedMonitoring: true
  associatePublicIPAddress: false
  kubelet:
    maxPods: 30
    kubeReserved: {cpu: 100m, memory: 500Mi}
    evictionSoft: {memory.available: 200Mi}
    evictionSoftGracePeriod: {memory.available: 1m}
  blockDeviceMappings:
    - {deviceName: /dev/xvda, rootVolume: true, ebs: {volumeSize: 50Gi, volumeType: gp3, encrypted: true, iops: 3000}}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: bottlerocket}
spec:
  role: KarpenterNodeRole-sandbox
  amiSelectorTerms: [{alias: bottlerocket@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: sandbox}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: sandbox}}]
  userData: |
    [settings.kubernetes]
    kube-api-qps = 30
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: web}
spec:
  disruption: {consolidateAfter: Never, budgets: [{nodes: 100%}]}
  template:
    metadata: {labels: {tier: web}, annotations: {owner: shop}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: al2023}
      terminationGracePeriod: 1h
      taints: [{key: dedicated, value: web, effect: NoSchedule}]
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["5"]}
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  disruption: {consolidateAfter: Never, budgets: [{nodes: 100%}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: bottlerocket}
      expireAfter: Never
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6g, m6g, c7g], minValues: 2}
---
# Its nodes are launched and drained while the controllers change places.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: busy}
spec:
  disruption: {consolidateAfter: Never, budgets: [{nodes: 100%}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: al2023}
      requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [c6a, m6a]}]
---
# Its node is made to drift, and may not be replaced.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: canary}
spec:
  disruption: {consolidateAfter: Never, budgets: [{nodes: "0"}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: al2023}
      requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [c6a]}]
