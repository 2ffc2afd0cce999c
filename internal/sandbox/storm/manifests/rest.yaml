apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: guarded}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: guarded}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database}
spec:
  selector: {matchLabels: {app: database}}
  template:
    metadata: {labels: {app: database}}
    spec:
      # The zone that is never sold out as a whole.
      nodeSelector: {role: steady, topology.kubernetes.io/zone: us-east-1a}
      containers:
        - name: app
          image: simulated
          resources: {requests: {cpu: 1, memory: 1Gi}}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
