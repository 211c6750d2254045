package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/converge"
)

// DNSRecordSet holds records of one type in one zone, under any number of names.
// If two record sets give the same name and type, the older one is served,
// unless both are shared.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.spec.dnsZoneRef.name`
// +kubebuilder:selectablefield:JSONPath=`.spec.recordType`
// +kubebuilder:printcolumn:name=Zone,type=string,JSONPath=`.spec.dnsZoneRef.name`
// +kubebuilder:printcolumn:name=Type,type=string,JSONPath=`.spec.recordType`
// +kubebuilder:printcolumn:name=Accepted,type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].status`
// +kubebuilder:printcolumn:name=Programmed,type=string,JSONPath=`.status.conditions[?(@.type=="Programmed")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type DNSRecordSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the records.
	Spec DNSRecordSetSpec `json:"spec"`
	// Status says which of the names are served.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status DNSRecordSetStatus `json:"status,omitzero"`
}

// DNSRecordSetSpec describes a record set.
type DNSRecordSetSpec struct {
	// DNSZoneRef names the zone. Changing it moves the records.
	DNSZoneRef ZoneReference `json:"dnsZoneRef"`
	// RecordType is the type of every entry.
	RecordType RecordType `json:"recordType"`
	// Shared merges the values of each name with those of other shared record sets
	// of the same type. The oldest sets the TTL. One that is not shared stays a rival.
	// +optional
	Shared bool `json:"shared,omitempty"`
	// Records has one entry for each value. Repeat a name to give it several.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2500
	// +listType=atomic
	Records []RecordEntry `json:"records"`
}

// MaxRecords is the most entries in one object.
const MaxRecords = 2500

// DNSRecordSetStatus is the state of a record set.
type DNSRecordSetStatus struct {
	converge.Status `json:",inline"`

	// RecordSets has the state of each name in the spec, sorted. If that would make the
	// object too large to store, it has only names that are not served, as many as fit.
	// +optional
	// +listType=atomic
	RecordSets []NameStatus `json:"recordSets,omitempty"`
	// OmittedNames is the number of names that RecordSets leaves out.
	// +optional
	OmittedNames int64 `json:"omittedNames,omitempty"`
}

// NameStatus is the state of the records under one name.
type NameStatus struct {
	// Name is the name as the spec spells it.
	Name string `json:"name"`
	// Conditions holds Programmed, with the reason if the name is not served as written.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// EngineStatus implements converge.Reporter.
func (s *DNSRecordSet) EngineStatus() *converge.Status { return &s.Status.Status }

// DNSRecordSetList is a list of record sets.
//
// +kubebuilder:object:root=true
type DNSRecordSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DNSRecordSet `json:"items"`
}
