# Three pods that each need a node of their own.
apiVersion: apps/v1
kind: Deployment
metadata: {name: loner}
spec:
  replicas: 3
  selector: {matchLabels: {app: loner}}
  template:
    metadata: {labels: {app: loner}}
    spec:
      containers:
        - {name: app, image: registry.k8s.io/pause:3.10, resources: {requests: {cpu: 1, memory: 1Gi}}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: loner}}}
