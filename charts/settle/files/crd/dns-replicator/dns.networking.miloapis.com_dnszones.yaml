---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: dnszones.dns.networking.miloapis.com
spec:
  group: dns.networking.miloapis.com
  names:
    kind: DNSZone
    listKind: DNSZoneList
    plural: dnszones
    singular: dnszone
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.domainName
      name: Domain
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Programmed")].status
      name: Programmed
      type: string
    - jsonPath: .status.recordCount
      name: Records
      type: integer
    - jsonPath: .status.undeclared.count
      name: Undeclared
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DNSZone claims a domain and has it served. Its records are DNSRecordSets in
          the same namespace, which are deleted with it.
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
            description: Spec names the domain and its class.
            properties:
              dnsZoneClassName:
                description: DNSZoneClassName names the DNSZoneClass. The zone waits
                  while it is empty or missing.
                type: string
              domainName:
                description: |-
                  DomainName is the zone's apex, such as example.com: in lower case, with at
                  least one dot and none at the end. A label may begin with an underscore, and
                  hold a slash as those of RFC 2317 do. It cannot be changed.
                maxLength: 253
                minLength: 1
                pattern: ^(([a-z0-9]|[a-z0-9_][a-z0-9/-]{0,61}[a-z0-9])\.)+[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: domainName cannot be changed; create another DNSZone
                  rule: self == oldSelf
              prune:
                description: |-
                  Prune deletes the records in PowerDNS that no record set declares, but for
                  those of a type that none can declare. Without it they stay.
                type: boolean
            required:
            - dnsZoneClassName
            - domainName
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status says whether the zone is served, and by which nameservers.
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
              domainRef:
                description: DomainRef links the zone to a Datum Domain. Settle neither
                  sets nor clears it.
                properties:
                  name:
                    description: Name is the Domain's name.
                    type: string
                  status:
                    description: Status is what is known about the Domain.
                    properties:
                      nameservers:
                        description: Nameservers are those to which the registry delegates
                          the domain.
                        items:
                          description: DomainNameserver is a server to which a domain
                            is delegated.
                          properties:
                            hostname:
                              description: Hostname is the server's name.
                              type: string
                            ips:
                              description: IPs are the server's addresses.
                              items:
                                description: NameserverIP is an address of a nameserver.
                                properties:
                                  address:
                                    description: Address is an IPv4 or IPv6 address.
                                    type: string
                                  registrantName:
                                    description: RegistrantName is who holds the address.
                                    type: string
                                required:
                                - address
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - hostname
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                required:
                - name
                type: object
              nameservers:
                description: Nameservers are the hosts to delegate the domain to,
                  sorted.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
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
              recordCount:
                description: RecordCount is the number of entries in all of the zone's
                  record sets.
                format: int64
                type: integer
              undeclared:
                description: |-
                  Undeclared describes the records that PowerDNS has in the zone although no
                  record set declares them. It is absent if there are none.
                properties:
                  count:
                    description: Count is their number. Each value of a name counts.
                    format: int64
                    type: integer
                  names:
                    description: Names are the first ten names in alphabetical order,
                      each with its type.
                    items:
                      type: string
                    maxItems: 10
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - count
                - names
                type: object
              undeclaredApex:
                description: |-
                  UndeclaredApex holds the SOA and the NS that are served, if they differ from those of the
                  class and no record set declares them. The agent sets it, and the replicator's defaults keep them.
                items:
                  description: ApexRecords are the SOA or the NS of a zone, as PowerDNS
                    has them.
                  properties:
                    ttl:
                      description: TTL is in seconds.
                      format: int64
                      type: integer
                    type:
                      description: Type is SOA or NS.
                      type: string
                    values:
                      description: Values are as in a zone file. An SOA's serial is
                        given as 0.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - ttl
                  - type
                  - values
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.domainName
    - jsonPath: .status.domainRef.name
    served: true
    storage: true
    subresources:
      status: {}
