# A dump in which one node is on its way out and the Deployment lacks a replica.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: stays
      labels: {karpenter.sh/nodepool: default, node.kubernetes.io/instance-type: m5.large, topology.kubernetes.io/zone: us-east-1a}
    status:
      allocatable: {cpu: 1930m, memory: 6Gi, pods: "29"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: goes
      deletionTimestamp: "2026-01-01T00:00:00Z"
      labels: {karpenter.sh/nodepool: default, node.kubernetes.io/instance-type: m5.xlarge, topology.kubernetes.io/zone: us-east-1b}
    status:
      allocatable: {cpu: 3920m, memory: 14Gi, pods: "58"}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: &spec
          containers: [{name: web, image: web, resources: {requests: {cpu: 900m, memory: 1Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-7d9-a
      labels: {app: web, pod-template-hash: 7d9}
      ownerReferences: &owner [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9, uid: rs, controller: true}]
    spec: {<<: *spec, nodeName: stays}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-7d9-b
      labels: {app: web, pod-template-hash: 7d9}
      ownerReferences: *owner
    spec: {<<: *spec, nodeName: goes}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata: {name: big}
    spec:
      containers: [{name: big, image: big, resources: {limits: {cpu: "500"}}}]
  - apiVersion: v1
    kind: Service
    metadata: {name: web}
