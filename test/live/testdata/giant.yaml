apiVersion: v1
kind: Pod
metadata: {name: giant}
spec:
  containers:
    - {name: app, image: registry.k8s.io/pause:3.10, resources: {requests: {cpu: 5000}}}
