# How the sandbox installs the chart. It fills in ${...}, and sets what it learns only as it starts.
image: {repository: local-process}
serviceAccount:
  annotations: {eks.amazonaws.com/role-arn: "${ROLE_ARN}"}

# One process at a time, so that it needs no election and a restart need not wait out a lease.
replicas: 1
strategy: {type: Recreate}

settings:
  clusterName: sandbox
  interruptionQueue: sandbox
  # Every feature is on or permitted, so that whatever a manifest uses can be tried.
  featureGates: {capacityBuffer: true, nodeOverlay: true, nodeRepair: true, spotToSpotConsolidation: true, staticCapacity: true}
  ignoreDRARequests: false

controller:
  resources:
    requests: {cpu: "1", memory: 1Gi}
  env:
    - {name: IGNORE_DRA_REQUESTS, value: "true"}
    - {name: DISABLE_LEADER_ELECTION, value: "true"}
    - {name: LEADER_ELECTION_NAMESPACE, value: kube-system}
    - name: POD_NAME
      valueFrom: {fieldRef: {fieldPath: metadata.name}}
