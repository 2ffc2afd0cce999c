apiVersion: v1
kind: Pod
metadata: {name: $NAME, namespace: kube-public}
spec:
  volumes: [$VOLUME]
  containers: [{name: app, image: simulated, resources: {requests: {cpu: "$CPU"}}}]
