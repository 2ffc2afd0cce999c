# The controller's identity, permissions and Deployment.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: karpenter
  namespace: kube-system
  annotations: {eks.amazonaws.com/role-arn: "${ROLE_ARN}"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: karpenter}
rules:
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodeclaims/status]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodepools/status, nodeoverlays/status]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [karpenter.sh]
    resources: [nodeoverlays]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses, ec2nodeclasses/status]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, update, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status] # to nominate pods to the nodes planned for them
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes, podtemplates, replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses, volumeattachments]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: karpenter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karpenter}
subjects: [{kind: ServiceAccount, name: karpenter, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: karpenter, namespace: kube-system}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, watch, create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karpenter-leader-election]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kube-dns]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: karpenter, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter}
subjects: [{kind: ServiceAccount, name: karpenter, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter, namespace: kube-system}
spec:
  # One process at a time, so that it needs no election and a restart need not wait out a lease.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: karpenter, app.kubernetes.io/instance: karpenter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: karpenter, app.kubernetes.io/instance: karpenter}
    spec:
      serviceAccountName: karpenter
      priorityClassName: system-cluster-critical
      tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]
      containers:
        - name: controller
          image: local-process
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            # ${SETTINGS}
          ports:
            - {name: http-metrics, containerPort: 8080}
            - {name: http, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            timeoutSeconds: 30
          resources:
            requests: {cpu: "1", memory: 1Gi}
