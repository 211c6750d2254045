package v1alpha1

// The conditions of the DNS kinds, beside Ready. Each is its own reason while true.
const (
	// ConditionAccepted says that all that the object refers to is in place.
	ConditionAccepted = "Accepted"
	// ConditionProgrammed says that PowerDNS holds what the object asks for.
	ConditionProgrammed = "Programmed"
	// ConditionDiscovered says that a discovery has its complete answer.
	ConditionDiscovered = "Discovered"
)

// ConditionWarning is present, and true, while something is served that is likely to be a mistake.
const ConditionWarning = "Warning"

// The reasons for a warning.
const (
	// ReasonLikelyMistake means that an entry probably does not say what was meant.
	ReasonLikelyMistake = "LikelyMistake"
	// ReasonNameserversDiffer means that a zone's NS records are not the nameservers of its class.
	ReasonNameserversDiffer = "NameserversDiffer"
)

// The reasons for a false condition.
const (
	// ReasonPending means that something is awaited; the message says what.
	ReasonPending = "Pending"
	// ReasonZonePending is Ready's reason while the object's zone is missing, is being deleted or is not accepted.
	ReasonZonePending = "DNSZonePending"
	// ReasonClassPending is Ready's reason while a zone names no class that its tenant's cluster has.
	ReasonClassPending = "DNSZoneClassPending"
	// ReasonApexPending is Ready's reason while a zone lacks a programmed SOA or NS record set.
	ReasonApexPending = "ApexPending"
	// ReasonZoneInUse means that the domain, or one above or below it, is somebody else's.
	ReasonZoneInUse = "DNSZoneInUse"
	// ReasonPublicSuffix means that the domain is one under which the public registers names.
	ReasonPublicSuffix = "PublicSuffix"
	// ReasonForeignZone means that PowerDNS has a zone of that name in another account.
	ReasonForeignZone = "ForeignZone"
	// ReasonNotOwner means that an older record set has the same name and type.
	ReasonNotOwner = "NotOwner"
	// ReasonConflict means that a CNAME would stand beside other data.
	ReasonConflict = "Conflict"
	// ReasonInvalidRecord means that an entry is malformed.
	ReasonInvalidRecord = "InvalidRecord"
	// ReasonTooManyEntries means that the record sets of a namespace exceed the limit for one tenant.
	ReasonTooManyEntries = "TooManyEntries"
	// ReasonPDNSError means that PowerDNS refused a change, stored something else, or could not be reached.
	ReasonPDNSError = "PDNSError"
	// ReasonLookupFailed means that a discovery's resolver gave no usable answer.
	ReasonLookupFailed = "LookupFailed"
)

// The finalizers. The replicator sets the first two on a tenant's objects, and
// the agent the others on what it serves.
const (
	ZoneFinalizer                = "dns.networking.miloapis.com/finalize-dnszone"
	RecordSetFinalizer           = "dns.networking.miloapis.com/finalize-dnsrecordset"
	ZoneDownstreamFinalizer      = "dns.networking.miloapis.com/finalize-dnszone-downstream"
	RecordSetDownstreamFinalizer = "dns.networking.miloapis.com/finalize-dnsrecordset-downstream"
)
