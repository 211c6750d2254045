groups:
  - name: settle
    rules:
      - record: reason:settle_not_ready_objects:tenants
        # What a tenant of DNS can cause. An outage of PowerDNS shows on the zones too.
        expr: |
          sum by (job, controller, kind, reason) (
            settle_not_ready_objects{
              kind=~"DNS.*",
              reason=~"DNSZonePending|DNSZoneClassPending|ApexPending|DNSZoneInUse|PublicSuffix|NotOwner|Conflict|InvalidRecord|TooManyEntries|LookupFailed"
            }
            or settle_not_ready_objects{kind="DNSRecordSet", reason="PDNSError"}
          )
      - record: object:settle_object_not_ready:operators
        expr: |
          max by (job, controller, kind, object_namespace, object_name, reason) (settle_object_not_ready{reason!="Paused"})
          unless on (job, controller, reason) reason:settle_not_ready_objects:tenants
      - alert: SettleObjectNotReady
        # Counting minutes bridges a change of leader, and reasons that take turns, but no longer recovery.
        expr: |
          max_over_time(object:settle_object_not_ready:operators[5m])
          and ignoring (reason) count_over_time(max without (reason) (object:settle_object_not_ready:operators)[20m:1m]) > 15
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ with $labels.object_namespace }}{{ . }}/{{ end }}{{ $labels.object_name }} is not Ready: {{ $labels.reason }}"
          description: Its Ready condition names the cause, or else the log of {{ $labels.controller }} does.
      - alert: SettleMoreObjectsNotReady
        # Only so many objects of each reason have a series of their own.
        expr: |
          sum by (job, controller, kind, reason) (settle_not_ready_objects{reason!="Paused"})
          - sum by (job, controller, kind, reason) (settle_object_not_ready) > 0
          unless on (job, controller, reason) reason:settle_not_ready_objects:tenants
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} more of kind {{ $labels.kind }} are not Ready: {{ $labels.reason }}"
          description: They are too many for an alert each. List them with kubectl.
      - alert: SettleTenantObjectsNotReady
        expr: reason:settle_not_ready_objects:tenants > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} are not Ready: {{ $labels.reason }}"
          description: This is usually for their tenants to put right. The metric settle_object_not_ready names them.
      - alert: SettleUnstableObjects
        expr: sum by (job, controller) (settle_unstable_objects) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} has objects whose output never settles"
          description: Their Unstable condition names the fields that keep changing.
      - alert: SettleKeepsRepairing
        # In a fight, repairs slow down to one a minute.
        expr: sum by (job, controller) (increase(settle_repairs_total[10m])) > 5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} keeps undoing somebody else's changes"
          description: Its Repaired Events name the fields and the other writer.
      - alert: SettleSourceStale
        # The age alone would also rise with a long poll interval. A discovery's domain is a tenant's choice.
        expr: |
          max by (job, source, host) (settle_source_age_seconds{source!="dns-discovery"}) > 1800
          and sum by (job, source, host) (increase(settle_source_fetches_total{result="error"}[1h])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A query of source {{ $labels.source }}{{ with $labels.host }} at {{ . }}{{ end }} has been failing for over half an hour"
          description: Nothing is removed meanwhile, but nothing new arrives. The Ready conditions name the cause.
      - alert: SettleUsedVersionExpiresSoon
        # The classification is left out, so that the alert goes on when the version expires. The ranges bridge a change of leader.
        expr: |
          max by (job, profile, image, version) (max_over_time(settle_cloud_profile_shoots[5m])) > 0
          and max by (job, profile, image, version) (max_over_time(settle_cloud_profile_expiration_timestamp_seconds[5m])) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.image }} {{ $labels.version }} in {{ $labels.profile }} expires within a week, or has expired"
          description: "Shoots that still run it: {{ $value }}. After the date, Gardener updates each by force in its maintenance window."
      - alert: SettlePowerDNSFailing
        expr: |
          sum by (job, host) (rate(settle_dns_powerdns_requests_total{result="error"}[5m]))
          / sum by (job, host) (rate(settle_dns_powerdns_requests_total[5m])) > 0.5
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Most requests to the API of PowerDNS at {{ $labels.host }} fail
          description: Changes to records are not being served. The zones' Ready conditions name the cause.
      - alert: SettleDownstreamFailing
        expr: min by (job, host) (settle_dns_downstream_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A replica of dns-replicator cannot use the shared cluster at {{ $labels.host }}
          description: Changes to zones and records may not arrive. Its log names the cause, and it is unready if its credential is refused.
      - alert: SettleHasNoLeader
        expr: max by (job, name) (leader_election_master_status{name=~"settle-.*"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica holds the Lease {{ $labels.name }}"
          description: Nothing is being reconciled. Check that the replicas can reach the API server and write the Lease.
