package v1alpha1

import (
	"encoding/json"
	"fmt"
	"time"
)

// Duration is a length of time that is not negative, in Go's syntax: 90m, 720h.
//
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:XValidation:rule="!self.startsWith('-') && self.matches('^(0|(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$')",message="must be a duration that is not negative, in hours, minutes or seconds: write 30 days as 720h"
type Duration string

// Parse returns the duration, or zero if it is empty.
func (d Duration) Parse() (time.Duration, error) {
	if d == "" {
		return 0, nil
	}
	parsed, err := time.ParseDuration(string(d))
	if err != nil || parsed < 0 {
		return 0, fmt.Errorf("%q must be a duration that is not negative, in hours, minutes or seconds: "+
			"write 30 days as 720h", d)
	}
	return parsed, nil
}

// unreadable is a spec that the schema admitted and Go cannot decode, such as
// one with "10 min" for a timeout.
type unreadable struct {
	raw, reason string
}

// plainSpec has no methods.
// +kubebuilder:object:generate=false
type plainSpec ManagedCloudProfileSpec

// UnmarshalJSON does not fail on a bad value, since that would break the watch
// for every profile. See [ManagedCloudProfileSpec.Unreadable].
func (s *ManagedCloudProfileSpec) UnmarshalJSON(data []byte) error {
	*s = ManagedCloudProfileSpec{}
	if err := json.Unmarshal(data, (*plainSpec)(s)); err != nil {
		*s = ManagedCloudProfileSpec{unreadable: unreadable{raw: string(data), reason: err.Error()}}
	}
	return nil
}

// MarshalJSON gives an unreadable spec back as it came.
func (s ManagedCloudProfileSpec) MarshalJSON() ([]byte, error) {
	if s.unreadable.raw != "" {
		return []byte(s.unreadable.raw), nil
	}
	return json.Marshal(plainSpec(s))
}

// Unreadable returns why the spec could not be decoded, or "". If it could not, all its fields are empty.
func (s *ManagedCloudProfileSpec) Unreadable() string { return s.unreadable.reason }
