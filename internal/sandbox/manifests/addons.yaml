# What an EKS cluster with the EBS add-on holds. No image is ever pulled.
apiVersion: v1
kind: Service
metadata: {name: kube-dns, namespace: kube-system}
spec:
  clusterIP: "${CLUSTER_DNS}"
  ports: [{name: dns, port: 53, protocol: UDP}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: aws-node, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: aws-node}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {k8s-app: aws-node}
    spec:
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
        - name: aws-node
          image: simulated
          resources:
            requests: {cpu: 50m}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: ebs-csi-node, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: ebs-csi-node}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {app: ebs-csi-node}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
        - name: ebs-plugin
          image: simulated
          args: [node]
          resources:
            requests: {cpu: 30m, memory: 120Mi}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp3
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
