# A small shop: 36 pods of five shapes, and a daemon.
---
# The front end keeps an equal share of its replicas in each zone.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 12
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: web}
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 500m, memory: 512Mi}
---
# The API runs anywhere.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 10
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 1, memory: 2Gi}
---
# The cache needs memory, and no two of its replicas share a node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  replicas: 3
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: cache}
      containers:
        - name: cache
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 500m, memory: 6Gi}
---
# The encoders need CPU.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: encoder
spec:
  replicas: 4
  selector:
    matchLabels: {app: encoder}
  template:
    metadata:
      labels: {app: encoder}
    spec:
      containers:
        - name: encoder
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 3, memory: 2Gi}
---
# The mailers are small enough to fill what the others leave.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mailer
spec:
  replicas: 7
  selector:
    matchLabels: {app: mailer}
  template:
    metadata:
      labels: {app: mailer}
    spec:
      containers:
        - name: mailer
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 100m, memory: 256Mi}
---
# Every node pays for one of these.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: logs
spec:
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      containers:
        - name: logs
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 100m, memory: 128Mi}
