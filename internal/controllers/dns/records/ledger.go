package records

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// A Ledger is the proof of what the agent wrote in a zone. It holds each record,
// with the UID of the DNSZone that last declared it.
//
// A restore gives a DNSZone a new UID. So a record under the present UID that
// nothing declares has been withdrawn, while one under another may only be
// waiting for its record set to come back.
type Ledger map[Fingerprint]types.UID

// A Fingerprint stands for the name, type and value of one record, however they
// are spelled. It is stored in PowerDNS, so its computation must not change.
type Fingerprint string

func fingerprint(key Key, value string) Fingerprint {
	return hash(key.Name + " " + string(key.Type) + " " + canonical(key.Type, value))
}

func hash(text string) Fingerprint {
	sum := sha256.Sum256([]byte(text))
	return Fingerprint(base64.RawURLEncoding.EncodeToString(sum[:9]))
}

// Beside records, a ledger holds marks for the changes that are not to be sent again. No fingerprint begins as they do.
const rejectionPrefix, alterationPrefix = "!", "~"

// RejectionMark stands for a change that PowerDNS has refused.
func RejectionMark(change RRset) Fingerprint { return rejectionPrefix + hash(change.text()) }

// AlterationMark stands for a change of which one version of PowerDNS has stored something else.
func AlterationMark(version string, sent, stored RRset) Fingerprint {
	return alterationPrefix + hash(version+"\n"+sent.text()+"\n"+stored.text())
}

// HasAlterations reports whether the ledger holds any [AlterationMark].
func (l Ledger) HasAlterations() bool {
	for f := range l {
		if strings.HasPrefix(string(f), alterationPrefix) {
			return true
		}
	}
	return false
}

// text leaves out what varies by itself: the order of the values, and an SOA's serial.
func (r RRset) text() string {
	return r.String() + "\n" + strings.Join(slices.Sorted(slices.Values(r.WithoutSerial().Lines())), "\n")
}

func (r RRset) fingerprints() []Fingerprint {
	all := make([]Fingerprint, len(r.Values))
	for i, value := range r.Values {
		all[i] = fingerprint(r.Key, value)
	}
	return all
}

// Add enters the records of an RRset.
func (l Ledger) Add(zone types.UID, r RRset) {
	for _, f := range r.fingerprints() {
		l[f] = zone
	}
}
