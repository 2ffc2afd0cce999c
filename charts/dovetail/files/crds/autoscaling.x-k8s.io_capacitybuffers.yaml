---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.0
  name: capacitybuffers.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  names:
    categories:
    - autoscaling
    kind: CapacityBuffer
    listKind: CapacityBufferList
    plural: capacitybuffers
    shortNames:
    - cb
    singular: capacitybuffer
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.provisioningStrategy
      name: Strategy
      type: string
    - jsonPath: .status.podTemplateRef.name
      name: PodTemplate
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.conditions[*].type
      name: ConditionsType
      type: string
    - jsonPath: .status.conditions[*].status
      name: ConditionsStatus
      type: string
    - jsonPath: .status.conditions[*].reason
      name: ConditionsReason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: CapacityBuffer keeps spare room for pods that do not exist yet.
          It needs the CapacityBuffer feature gate.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: CapacityBufferSpec gives the shape and the number of the
              pods to keep room for.
            properties:
              limits:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Limits caps the summed requests of the buffer's pods.
                  Alone, it sizes the buffer.
                type: object
              percentage:
                description: Percentage sizes the buffer by the workload's replicas,
                  rounded up. With replicas, the larger holds.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              podTemplateRef:
                description: PodTemplateRef takes the pods' shape from a PodTemplate
                  in the buffer's namespace.
                properties:
                  name:
                    description: Name is the object's name.
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              provisioningStrategy:
                default: buffer.x-k8s.io/active-capacity
                description: ProvisioningStrategy says how the room is kept.
                type: string
              replicas:
                description: Replicas is the number of pods to keep room for.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              scalableRef:
                description: ScalableRef takes the pods' shape from a workload in
                  the buffer's namespace.
                properties:
                  apiGroup:
                    description: APIGroup is the workload's group. Unset means apps.
                    type: string
                  kind:
                    description: Kind is Deployment, StatefulSet or ReplicaSet.
                    minLength: 1
                    type: string
                  name:
                    description: Name is the workload's name.
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
            type: object
            x-kubernetes-validations:
            - message: podTemplateRef and scalableRef cannot be combined
              rule: '!has(self.podTemplateRef) || !has(self.scalableRef)'
            - message: podTemplateRef needs replicas or limits
              rule: has(self.replicas) || has(self.limits) || !has(self.podTemplateRef)
          status:
            description: CapacityBufferStatus is what the spec resolved to.
            properties:
              conditions:
                description: Conditions are ReadyForProvisioning and Provisioning.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              podTemplateGeneration:
                description: PodTemplateGeneration is the generation of the PodTemplate
                  in use.
                format: int64
                type: integer
              podTemplateRef:
                description: PodTemplateRef is the PodTemplate in use.
                properties:
                  name:
                    description: Name is the object's name.
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              provisioningStrategy:
                description: ProvisioningStrategy is the strategy in use.
                type: string
              replicas:
                description: Replicas is the number of pods that room is kept for.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
