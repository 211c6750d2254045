---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusterguards.settle.dev
spec:
  group: settle.dev
  names:
    categories:
    - settle
    kind: ClusterGuard
    listKind: ClusterGuardList
    plural: clusterguards
    singular: clusterguard
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.summary.hostedClusters
      name: Clusters
      type: integer
    - jsonPath: .status.summary.pools
      name: Pools
      type: integer
    - jsonPath: .status.summary.findings
      name: Findings
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterGuard keeps the identity of hosted clusters, makes a paused NodePool
          stop, and limits how many Machines a pool can have.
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
            description: 'Spec says what to guard. A section that is present is on,
              even if it is empty: {}.'
            properties:
              cleanup:
                description: |-
                  Cleanup unpauses and deletes the MachineHealthChecks, MachineDeployments and
                  MachineSets of a NodePool that is being deleted.
                type: object
              identity:
                description: |-
                  Identity keeps the infraID and clusterID that a HostedControlPlane has: it
                  restores them on the HostedCluster, and refuses other values at admission.
                properties:
                  mint:
                    description: |-
                      Mint generates an ID when neither the HostedCluster nor its HostedControlPlane
                      has one. Leave it off beside HyperShift, which mints too.
                    type: boolean
                  pauseOnConflict:
                    description: |-
                      PauseOnConflict pauses a HostedCluster for as long as it has an ID that
                      differs from its HostedControlPlane's and cannot be restored.
                    type: boolean
                type: object
              machineLimit:
                description: |-
                  MachineLimit refuses new Machines for a NodePool, or for a MachineDeployment or
                  MachineSet that belongs to no other pool, that has more than
                  max(minimum, factor x desired) + maxSurge. Machines of no pool count against their Cluster.
                properties:
                  factor:
                    default: 5
                    description: |-
                      Factor multiplies a pool's desired size, which is the greater of its replicas and
                      the autoscaler's maximum. That of a Cluster is its control plane's replicas.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  gracePeriodSeconds:
                    default: 120
                    description: GracePeriodSeconds is how long a pool's count may
                      be unreadable before new Machines are refused.
                    format: int32
                    minimum: 0
                    type: integer
                  minimum:
                    default: 10
                    description: Minimum is the number of Machines that a pool of
                      any size may have.
                    format: int32
                    minimum: 0
                    type: integer
                  quota:
                    description: |-
                      Quota keeps a ResourceQuota on Machines in each namespace that has pools. It
                      is the cap that holds while Settle is down.
                    properties:
                      headroom:
                        default: 10
                        description: Headroom is added to the sum of the limits of
                          the namespace's pools, MachinePools and Clusters.
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                type: object
              mode:
                default: Report
                description: Mode is Report, which changes and refuses nothing and
                  says what it would do, or Enforce.
                enum:
                - Report
                - Enforce
                type: string
              namespaceSelector:
                description: |-
                  NamespaceSelector chooses the namespaces to guard; empty or absent means all.
                  A hosted cluster, its control-plane namespace included, goes by the namespace
                  of its HostedCluster.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              pause:
                description: |-
                  Pause pauses every MachineDeployment, MachineSet and MachineHealthCheck of a
                  NodePool while its pausedUntil is in force.
                type: object
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status says what was found and done.
            properties:
              conditions:
                description: Conditions describe the object's state. Ready sums them
                  up.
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
              findings:
                description: Findings are what holds now, the most urgent first. At
                  most 100 are listed.
                items:
                  description: Note is a statement about one object.
                  properties:
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    message:
                      description: Message gives the details.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is the object's namespace, if it has
                        one.
                      type: string
                    reason:
                      description: Reason classifies the statement in one CamelCase
                        word.
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              policies:
                description: Policies are the guard's ValidatingAdmissionPolicies.
                  Each has a binding of the same name.
                items:
                  description: Policy is the state of one admission policy.
                  properties:
                    name:
                      description: Name is the name of the policy and of its binding.
                      type: string
                    proof:
                      description: Proof identifies the versions of the policy and
                        binding that were proven.
                      type: string
                    state:
                      description: |-
                        State is Proven if the policy refused a dry run, Unproven if it did not, and
                        Untried until there is a HostedControlPlane to try it on.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              receipts:
                description: Receipts record what was applied, so that nothing is
                  applied again after a restart.
                items:
                  description: Receipt records that an object was applied, and in
                    what state that left it.
                  properties:
                    apiVersion:
                      description: APIVersion is the object's group and version.
                      type: string
                    cluster:
                      description: Cluster names the cluster that holds the object.
                        It is empty for the owner's own.
                      type: string
                    digest:
                      description: Digest is a salted hash, after the version of its
                        format. One that does not match costs one apply.
                      type: string
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is the object's namespace, if it has
                        one.
                      type: string
                  required:
                  - apiVersion
                  - digest
                  - kind
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              recentActions:
                description: RecentActions are the last 20 things that the guard did,
                  the oldest first.
                items:
                  description: Action is something that a guard did.
                  properties:
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    message:
                      description: Message gives the details.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is the object's namespace, if it has
                        one.
                      type: string
                    reason:
                      description: Reason classifies the statement in one CamelCase
                        word.
                      type: string
                    time:
                      description: Time is when it was done.
                      format: date-time
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - reason
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              summary:
                description: Summary counts what the guard covers.
                properties:
                  findings:
                    description: Findings is the number of findings, listed or not.
                    format: int32
                    type: integer
                  hostedClusters:
                    description: HostedClusters is the number whose identity is guarded.
                    format: int32
                    type: integer
                  pools:
                    description: Pools is the number of guarded NodePools, and of
                      MachineDeployments and MachineSets that belong to no other pool.
                    format: int32
                    type: integer
                required:
                - findings
                - hostedClusters
                - pools
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, since it is part of the
            names of admission policies
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
