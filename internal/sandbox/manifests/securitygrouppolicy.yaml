# EKS serves this kind. The sandbox only stores it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: securitygrouppolicies.vpcresources.k8s.aws}
spec:
  group: vpcresources.k8s.aws
  scope: Namespaced
  names: {kind: SecurityGroupPolicy, plural: securitygrouppolicies, shortNames: [sgp]}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
