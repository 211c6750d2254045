package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/converge"
)

// DNSZone claims a domain and has it served. Its records are DNSRecordSets in
// the same namespace, which are deleted with it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.spec.domainName`
// +kubebuilder:selectablefield:JSONPath=`.status.domainRef.name`
// +kubebuilder:printcolumn:name=Domain,type=string,JSONPath=`.spec.domainName`
// +kubebuilder:printcolumn:name=Accepted,type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].status`
// +kubebuilder:printcolumn:name=Programmed,type=string,JSONPath=`.status.conditions[?(@.type=="Programmed")].status`
// +kubebuilder:printcolumn:name=Records,type=integer,JSONPath=`.status.recordCount`
// +kubebuilder:printcolumn:name=Undeclared,type=integer,JSONPath=`.status.undeclared.count`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type DNSZone struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the domain and its class.
	Spec DNSZoneSpec `json:"spec"`
	// Status says whether the zone is served, and by which nameservers.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status DNSZoneStatus `json:"status,omitzero"`
}

// DNSZoneSpec describes a zone.
type DNSZoneSpec struct {
	// DomainName is the zone's apex, such as example.com: in lower case, with at
	// least one dot and none at the end. A label may begin with an underscore, and
	// hold a slash as those of RFC 2317 do. It cannot be changed.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^(([a-z0-9]|[a-z0-9_][a-z0-9/-]{0,61}[a-z0-9])\.)+[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="domainName cannot be changed; create another DNSZone"
	DomainName string `json:"domainName"`
	// DNSZoneClassName names the DNSZoneClass. The zone waits while it is empty or missing.
	DNSZoneClassName string `json:"dnsZoneClassName"`
	// Prune deletes the records in PowerDNS that no record set declares, but for
	// those of a type that none can declare. Without it they stay.
	// +optional
	Prune bool `json:"prune,omitempty"`
}

// DNSZoneStatus is the state of a zone.
type DNSZoneStatus struct {
	converge.Status `json:",inline"`

	// Nameservers are the hosts to delegate the domain to, sorted.
	// +optional
	// +listType=atomic
	Nameservers []string `json:"nameservers,omitempty"`
	// RecordCount is the number of entries in all of the zone's record sets.
	// +optional
	RecordCount int64 `json:"recordCount,omitempty"`
	// Undeclared describes the records that PowerDNS has in the zone although no
	// record set declares them. It is absent if there are none.
	// +optional
	Undeclared *UndeclaredRecords `json:"undeclared,omitempty"`
	// UndeclaredApex holds the SOA and the NS that are served, if they differ from those of the
	// class and no record set declares them. The agent sets it, and the replicator's defaults keep them.
	// +optional
	// +listType=atomic
	UndeclaredApex []ApexRecords `json:"undeclaredApex,omitempty"`
	// DomainRef links the zone to a Datum Domain. Settle neither sets nor clears it.
	// +optional
	DomainRef *DomainRef `json:"domainRef,omitempty"`
}

// UndeclaredRecords are the records of a zone that no record set declares.
type UndeclaredRecords struct {
	// Count is their number. Each value of a name counts.
	Count int64 `json:"count"`
	// Names are the first ten names in alphabetical order, each with its type.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Names []string `json:"names"`
}

// ApexRecords are the SOA or the NS of a zone, as PowerDNS has them.
type ApexRecords struct {
	// Type is SOA or NS.
	Type string `json:"type"`
	// TTL is in seconds.
	TTL int64 `json:"ttl"`
	// Values are as in a zone file. An SOA's serial is given as 0.
	// +listType=atomic
	Values []string `json:"values"`
}

// DomainRef is a link to a Datum Domain.
type DomainRef struct {
	// Name is the Domain's name.
	Name string `json:"name"`
	// Status is what is known about the Domain.
	// +optional
	Status *DomainStatus `json:"status,omitempty"`
}

// DomainStatus is what is known about a Domain.
type DomainStatus struct {
	// Nameservers are those to which the registry delegates the domain.
	// +optional
	// +listType=atomic
	Nameservers []DomainNameserver `json:"nameservers,omitempty"`
}

// DomainNameserver is a server to which a domain is delegated.
type DomainNameserver struct {
	// Hostname is the server's name.
	Hostname string `json:"hostname"`
	// IPs are the server's addresses.
	// +optional
	// +listType=atomic
	IPs []NameserverIP `json:"ips,omitempty"`
}

// NameserverIP is an address of a nameserver.
type NameserverIP struct {
	// Address is an IPv4 or IPv6 address.
	Address string `json:"address"`
	// RegistrantName is who holds the address.
	// +optional
	RegistrantName string `json:"registrantName,omitempty"`
}

// EngineStatus implements converge.Reporter.
func (z *DNSZone) EngineStatus() *converge.Status { return &z.Status.Status }

// DNSZoneList is a list of zones.
//
// +kubebuilder:object:root=true
type DNSZoneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DNSZone `json:"items"`
}

// ZoneReference names a DNSZone in the same namespace.
type ZoneReference struct {
	// Name is the DNSZone's object name, not its domain.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}
