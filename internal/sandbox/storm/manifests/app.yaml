apiVersion: apps/v1
kind: Deployment
metadata: {name: $NAME}
spec:
  replicas: $REPLICAS
  selector: {matchLabels: {app: $NAME}}
  template:
    metadata:
      labels: {app: $NAME}
      annotations: {$ANNOTATION}
    spec:
      nodeSelector: {role: $ROLE}
      containers: [{name: app, image: simulated, resources: {requests: {cpu: 1, memory: 1Gi}}}]
