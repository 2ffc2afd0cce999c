---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.0
  name: nodeoverlays.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodeOverlay
    listKind: NodeOverlayList
    plural: nodeoverlays
    shortNames:
    - overlays
    singular: nodeoverlay
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.weight
      name: Weight
      priority: 1
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeOverlay corrects the price of instance types, or adds resources to them, for planning.
          It needs the NodeOverlay feature gate.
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
            description: NodeOverlaySpec says which offerings change, and how.
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Capacity adds extended resources that EC2 does not describe,
                  such as huge pages.
                type: object
                x-kubernetes-validations:
                - message: capacity must not set cpu, memory, ephemeral-storage or
                    pods
                  rule: '![''cpu'', ''memory'', ''ephemeral-storage'', ''pods''].exists(name,
                    name in self)'
              price:
                description: Price replaces the hourly price.
                pattern: ^[0-9]+([.][0-9]+)?$
                type: string
              priceAdjustment:
                description: |-
                  PriceAdjustment changes the hourly price by a signed amount or percentage, such as "+0.05" or "-30%".
                  The result is never below 0.
                pattern: ^([+-][0-9]*[.]?[0-9]+|[+][0-9]*[.]?[0-9]+%|-[0-9][0-9]?([.][0-9]+)?%|-100%)$
                type: string
              requirements:
                description: Requirements select offerings by their labels and those
                  of their pool. An empty list selects all.
                items:
                  description: Requirement selects offerings by one label.
                  properties:
                    key:
                      description: Key is the label's key.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: key kubernetes.io/hostname is not known before a
                          node exists
                        rule: self != 'kubernetes.io/hostname'
                      - message: key is not one of the well-known labels of the reserved
                          domain karpenter.sh
                        rule: '!self.matches(''^[^/]*karpenter[.]sh(/|$)'') || self
                          == ''karpenter.sh/capacity-type'' || self == ''karpenter.sh/nodepool'''
                      - message: key is not one of the labels of the reserved domain
                          karpenter.k8s.aws that an overlay can select on
                        rule: '!self.matches(''^[^/]*karpenter[.]k8s[.]aws(/|$)'')
                          || self.matches(''^karpenter[.]k8s[.]aws/(ec2nodeclass|instance-(category|generation|family|size|cpu|cpu-manufacturer|cpu-sustained-clock-speed-mhz|memory|hypervisor|local-nvme|ebs-bandwidth|network-bandwidth|gpu-(name|manufacturer|count|memory)|accelerator-(name|manufacturer|count)|encryption-in-transit-supported|capability-flex))$'')'
                    operator:
                      description: Operator relates the label to the values.
                      enum:
                      - In
                      - NotIn
                      - Exists
                      - DoesNotExist
                      - Gt
                      - Gte
                      - Lt
                      - Lte
                      type: string
                    values:
                      description: Values is a set for In and NotIn, and one integer
                        for Gt, Gte, Lt and Lte.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - key
                  - operator
                  type: object
                  x-kubernetes-validations:
                  - message: values must not be empty with operators In and NotIn
                    rule: '!(self.operator in [''In'', ''NotIn'']) || (has(self.values)
                      && size(self.values) > 0)'
                  - message: values must be exactly one integer, 0 or more, with operators
                      Gt, Gte, Lt and Lte
                    rule: '!(self.operator in [''Gt'', ''Gte'', ''Lt'', ''Lte''])
                      || (has(self.values) && size(self.values) == 1 && 0 <= int(self.values[0]))'
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              weight:
                description: Weight decides between overlays that set the same price
                  or resource; the highest wins. Unset counts as 0.
                format: int32
                maximum: 10000
                minimum: 1
                type: integer
            required:
            - requirements
            type: object
            x-kubernetes-validations:
            - message: price and priceAdjustment cannot be combined
              rule: '!(has(self.price) && has(self.priceAdjustment))'
          status:
            description: NodeOverlayStatus says whether the overlay is in use.
            properties:
              conditions:
                description: Conditions are Ready and its input ValidationSucceeded.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
