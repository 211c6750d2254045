---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: dnsrecordsets.dns.networking.miloapis.com
spec:
  group: dns.networking.miloapis.com
  names:
    kind: DNSRecordSet
    listKind: DNSRecordSetList
    plural: dnsrecordsets
    singular: dnsrecordset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.dnsZoneRef.name
      name: Zone
      type: string
    - jsonPath: .spec.recordType
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Programmed")].status
      name: Programmed
      type: string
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
          DNSRecordSet holds records of one type in one zone, under any number of names.
          If two record sets give the same name and type, the older one is served,
          unless both are shared.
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
            description: Spec holds the records.
            properties:
              dnsZoneRef:
                description: DNSZoneRef names the zone. Changing it moves the records.
                properties:
                  name:
                    description: Name is the DNSZone's object name, not its domain.
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              recordType:
                description: RecordType is the type of every entry.
                enum:
                - A
                - AAAA
                - ALIAS
                - CAA
                - CNAME
                - DS
                - HTTPS
                - MX
                - NAPTR
                - NS
                - PTR
                - SOA
                - SRV
                - SSHFP
                - SVCB
                - TLSA
                - TXT
                type: string
              records:
                description: Records has one entry for each value. Repeat a name to
                  give it several.
                items:
                  description: RecordEntry is one value under one name. Set only the
                    field of the record set's type.
                  properties:
                    a:
                      description: A is an IPv4 address.
                      properties:
                        content:
                          description: Content is an address such as 192.0.2.1.
                          format: ipv4
                          type: string
                      required:
                      - content
                      type: object
                    aaaa:
                      description: AAAA is an IPv6 address.
                      properties:
                        content:
                          description: Content is an address such as 2001:db8::1.
                          format: ipv6
                          type: string
                      required:
                      - content
                      type: object
                    alias:
                      description: ALIAS is a name whose addresses PowerDNS serves
                        as this one's, even at the apex.
                      properties:
                        content:
                          description: Content is the target. It is absolute, with
                            or without a final dot.
                          maxLength: 253
                          minLength: 1
                          pattern: ^([A-Za-z0-9_/-]{1,63}\.)*[A-Za-z0-9_/-]{1,63}\.?$
                          type: string
                      required:
                      - content
                      type: object
                    caa:
                      description: CAA is a rule for certificate authorities.
                      properties:
                        flag:
                          description: Flag is 128 if an authority must understand
                            the tag, and otherwise 0.
                          format: int64
                          maximum: 255
                          minimum: 0
                          type: integer
                        tag:
                          description: Tag is the property, such as issue, issuewild
                            or iodef.
                          pattern: ^[a-z0-9]+$
                          type: string
                        value:
                          description: Value is the property's value, with or without
                            double quotes around it.
                          minLength: 1
                          type: string
                      required:
                      - flag
                      - tag
                      - value
                      type: object
                    cname:
                      description: CNAME is the canonical name. It can share its name
                        with no other record.
                      properties:
                        content:
                          description: Content is the target. It is absolute, with
                            or without a final dot.
                          maxLength: 253
                          minLength: 1
                          pattern: ^([A-Za-z0-9_/-]{1,63}\.)*[A-Za-z0-9_/-]{1,63}\.?$
                          type: string
                      required:
                      - content
                      type: object
                    ds:
                      description: DS is the digest of a DNSSEC key of a subdomain
                        that is delegated.
                      properties:
                        algorithm:
                          description: Algorithm is that of the key, such as 13 for
                            ECDSA P-256.
                          format: int64
                          maximum: 255
                          minimum: 0
                          type: integer
                        digest:
                          description: Digest is in hexadecimal.
                          type: string
                        digestType:
                          description: DigestType is 1 for SHA-1, 2 for SHA-256, or
                            4 for SHA-384.
                          format: int64
                          maximum: 255
                          minimum: 0
                          type: integer
                        keyTag:
                          description: KeyTag identifies the subdomain's key.
                          format: int64
                          maximum: 65535
                          minimum: 0
                          type: integer
                      required:
                      - algorithm
                      - digest
                      - digestType
                      - keyTag
                      type: object
                    https:
                      description: HTTPS is an endpoint of an HTTPS service.
                      properties:
                        params:
                          additionalProperties:
                            type: string
                          description: |-
                            Params are mandatory, alpn, no-default-alpn, port, ipv4hint, ech, ipv6hint, dohpath
                            and keyNNNNN. Separate the items of a list with commas.
                          type: object
                        priority:
                          description: Priority orders the endpoints. 0 makes the
                            record an alias, whose params are dropped.
                          format: int64
                          maximum: 65535
                          minimum: 0
                          type: integer
                        target:
                          description: Target is the endpoint's name. Empty or a single
                            dot means the record's own name.
                          type: string
                      required:
                      - priority
                      type: object
                    mx:
                      description: MX is a mail server.
                      properties:
                        exchange:
                          description: Exchange is the server's host name, or a single
                            dot if the domain takes no mail.
                          minLength: 1
                          type: string
                        preference:
                          description: Preference orders the servers; the lowest is
                            tried first.
                          format: int64
                          maximum: 65535
                          minimum: 0
                          type: integer
                      required:
                      - exchange
                      - preference
                      type: object
                    name:
                      description: |-
                        Name is @ for the apex, a name relative to the zone, or a name in the zone with a
                        final dot. Case does not matter, and the first label may be *.
                      pattern: ^(@|[A-Za-z0-9*._/-]+)$
                      type: string
                    naptr:
                      description: NAPTR is a rule that rewrites a name, as SIP and
                        ENUM use.
                      properties:
                        flags:
                          description: Flags say what the result is, such as S for
                            the name of SRV records or U for a URI.
                          type: string
                        order:
                          description: 'Order says which rules are tried first: the
                            lowest.'
                          format: int64
                          maximum: 65535
                          minimum: 0
                          type: integer
                        preference:
                          description: Preference ranks the rules of one order.
                          format: int64
                          maximum: 65535
                          minimum: 0
                          type: integer
                        regexp:
                          description: Regexp is the substitution, such as !^.*$!sip:info@example.com!.
                            A backslash is written once.
                          type: string
                        replacement:
                          description: Replacement is the next name to look up. Empty
                            or a single dot means none.
                          type: string
                        service:
                          description: Service names the service and its protocol,
                            such as SIP+D2U.
                          type: string
                      required:
                      - order
                      - preference
                      type: object
                    ns:
                      description: NS is a nameserver of the zone, or of a subdomain
                        that is delegated.
                      properties:
                        content:
                          description: Content is the server's host name. It is absolute,
                            with or without a final dot.
                          maxLength: 253
                          minLength: 1
                          pattern: ^([A-Za-z0-9-]{1,63}\.)*[A-Za-z0-9-]{1,63}\.?$
                          type: string
                      required:
                      - content
                      type: object
                    ptr:
                      description: PTR is the name that an address maps back to.
                      properties:
                        content:
                          description: Content is the target. It is absolute, with
                            or without a final dot.
                          type: string
                      required:
                      - content
                      type: object
                    soa:
                      description: SOA is the zone's start of authority. Its name
                        must be the apex.
                      properties:
                        expire:
                          description: Expire is how long they serve without the primary,
                            in seconds. Unset or 0 means 604800.
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        mname:
                          description: MName is the primary nameserver.
                          minLength: 1
                          type: string
                        refresh:
                          description: Refresh is how often secondaries check the
                            serial, in seconds. Unset or 0 means 10800.
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        retry:
                          description: Retry is how soon they try again after a failure,
                            in seconds. Unset or 0 means 3600.
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        rname:
                          description: RName is the contact, as hostmaster.example.com
                            or hostmaster@example.com.
                          minLength: 1
                          type: string
                        serial:
                          description: 'Serial is a lower bound: PowerDNS raises the
                            serial with every change.'
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        ttl:
                          description: TTL is how long the absence of a record may
                            be cached, in seconds. Unset or 0 means 3600.
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                      required:
                      - mname
                      - rname
                      type: object
                    srv:
                      description: SRV is an endpoint of a service.
                      properties:
                        port:
                          description: Port is the service's port.
                          format: int64
                          maximum: 65535
                          minimum: 0
                          type: integer
                        priority:
                          description: Priority orders the targets; the lowest is
                            tried first.
                          format: int64
                          maximum: 65535
                          minimum: 0
                          type: integer
                        target:
                          description: Target is a host name, or a single dot if there
                            is no such service.
                          minLength: 1
                          type: string
                        weight:
                          description: Weight shares the load among targets of one
                            priority.
                          format: int64
                          maximum: 65535
                          minimum: 0
                          type: integer
                      required:
                      - port
                      - priority
                      - target
                      - weight
                      type: object
                    sshfp:
                      description: SSHFP is the fingerprint of an SSH host key.
                      properties:
                        algorithm:
                          description: Algorithm is 1 for RSA, 2 for DSA, 3 for ECDSA,
                            4 for Ed25519, or 6 for Ed448.
                          format: int64
                          maximum: 255
                          minimum: 0
                          type: integer
                        fingerprint:
                          description: Fingerprint is in hexadecimal.
                          type: string
                        fingerprintType:
                          description: FingerprintType is 1 for SHA-1, or 2 for SHA-256.
                          format: int64
                          maximum: 255
                          minimum: 0
                          type: integer
                      required:
                      - algorithm
                      - fingerprint
                      - fingerprintType
                      type: object
                    svcb:
                      description: SVCB is an endpoint of a service, with parameters.
                      properties:
                        params:
                          additionalProperties:
                            type: string
                          description: |-
                            Params are mandatory, alpn, no-default-alpn, port, ipv4hint, ech, ipv6hint, dohpath
                            and keyNNNNN. Separate the items of a list with commas.
                          type: object
                        priority:
                          description: Priority orders the endpoints. 0 makes the
                            record an alias, whose params are dropped.
                          format: int64
                          maximum: 65535
                          minimum: 0
                          type: integer
                        target:
                          description: Target is the endpoint's name. Empty or a single
                            dot means the record's own name.
                          type: string
                      required:
                      - priority
                      type: object
                    tlsa:
                      description: TLSA is a certificate association for DANE.
                      properties:
                        certData:
                          description: CertData is the data to match, in hexadecimal.
                          type: string
                        matchingType:
                          description: MatchingType is 0 for the data itself, 1 for
                            its SHA-256, or 2 for its SHA-512.
                          format: int64
                          maximum: 255
                          minimum: 0
                          type: integer
                        selector:
                          description: Selector is 0 for the whole certificate, or
                            1 for its public key.
                          format: int64
                          maximum: 255
                          minimum: 0
                          type: integer
                        usage:
                          description: Usage says how the certificate is checked,
                            from 0 (PKIX-TA) to 3 (DANE-EE).
                          format: int64
                          maximum: 255
                          minimum: 0
                          type: integer
                      required:
                      - certData
                      - matchingType
                      - selector
                      - usage
                      type: object
                    ttl:
                      description: TTL is in seconds. A name's first entry sets it
                        for all; the default is 300.
                      format: int64
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    txt:
                      description: TXT is a text.
                      properties:
                        content:
                          description: |-
                            Content is served as written, less the white space around it, and split into strings of
                            255 bytes. If it consists of double-quoted strings alone, it is read as in a zone file.
                          type: string
                      required:
                      - content
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 2500
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              shared:
                description: |-
                  Shared merges the values of each name with those of other shared record sets
                  of the same type. The oldest sets the TTL. One that is not shared stays a rival.
                type: boolean
            required:
            - dnsZoneRef
            - recordType
            - records
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status says which of the names are served.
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
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              omittedNames:
                description: OmittedNames is the number of names that RecordSets leaves
                  out.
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
              recordSets:
                description: |-
                  RecordSets has the state of each name in the spec, sorted. If that would make the
                  object too large to store, it has only names that are not served, as many as fit.
                items:
                  description: NameStatus is the state of the records under one name.
                  properties:
                    conditions:
                      description: Conditions holds Programmed, with the reason if
                        the name is not served as written.
                      items:
                        description: Condition contains details for one aspect of
                          the current state of this API Resource.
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
                            description: status of the condition, one of True, False,
                              Unknown.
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
                    name:
                      description: Name is the name as the spec spells it.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.dnsZoneRef.name
    - jsonPath: .spec.recordType
    served: true
    storage: true
    subresources:
      status: {}
