apiVersion: batch/v1
kind: Job
metadata: {name: render, namespace: studio}
spec:
  parallelism: 3000
  template:
    spec:
      restartPolicy: Never
      containers: [{name: render, image: render, resources: {requests: {cpu: 900m, memory: 2Gi}}}]
