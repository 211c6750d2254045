package v1alpha1

// RecordType is a type of DNS record.
//
// +kubebuilder:validation:Enum=A;AAAA;ALIAS;CAA;CNAME;DS;HTTPS;MX;NAPTR;NS;PTR;SOA;SRV;SSHFP;SVCB;TLSA;TXT
type RecordType string

// The record types.
const (
	TypeA     RecordType = "A"
	TypeAAAA  RecordType = "AAAA"
	TypeALIAS RecordType = "ALIAS"
	TypeCAA   RecordType = "CAA"
	TypeCNAME RecordType = "CNAME"
	TypeDS    RecordType = "DS"
	TypeHTTPS RecordType = "HTTPS"
	TypeMX    RecordType = "MX"
	TypeNAPTR RecordType = "NAPTR"
	TypeNS    RecordType = "NS"
	TypePTR   RecordType = "PTR"
	TypeSOA   RecordType = "SOA"
	TypeSRV   RecordType = "SRV"
	TypeSSHFP RecordType = "SSHFP"
	TypeSVCB  RecordType = "SVCB"
	TypeTLSA  RecordType = "TLSA"
	TypeTXT   RecordType = "TXT"
)

// RecordEntry is one value under one name. Set only the field of the record set's type.
type RecordEntry struct {
	// Name is @ for the apex, a name relative to the zone, or a name in the zone with a
	// final dot. Case does not matter, and the first label may be *.
	// +kubebuilder:validation:Pattern=`^(@|[A-Za-z0-9*._/-]+)$`
	Name string `json:"name"`
	// TTL is in seconds. A name's first entry sets it for all; the default is 300.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	TTL *int64 `json:"ttl,omitempty"`

	// A is an IPv4 address.
	// +optional
	A *ARecord `json:"a,omitempty"`
	// AAAA is an IPv6 address.
	// +optional
	AAAA *AAAARecord `json:"aaaa,omitempty"`
	// ALIAS is a name whose addresses PowerDNS serves as this one's, even at the apex.
	// +optional
	ALIAS *TargetRecord `json:"alias,omitempty"`
	// CAA is a rule for certificate authorities.
	// +optional
	CAA *CAARecord `json:"caa,omitempty"`
	// CNAME is the canonical name. It can share its name with no other record.
	// +optional
	CNAME *TargetRecord `json:"cname,omitempty"`
	// DS is the digest of a DNSSEC key of a subdomain that is delegated.
	// +optional
	DS *DSRecord `json:"ds,omitempty"`
	// HTTPS is an endpoint of an HTTPS service.
	// +optional
	HTTPS *SVCBRecord `json:"https,omitempty"`
	// MX is a mail server.
	// +optional
	MX *MXRecord `json:"mx,omitempty"`
	// NAPTR is a rule that rewrites a name, as SIP and ENUM use.
	// +optional
	NAPTR *NAPTRRecord `json:"naptr,omitempty"`
	// NS is a nameserver of the zone, or of a subdomain that is delegated.
	// +optional
	NS *NSRecord `json:"ns,omitempty"`
	// PTR is the name that an address maps back to.
	// +optional
	PTR *PTRRecord `json:"ptr,omitempty"`
	// SOA is the zone's start of authority. Its name must be the apex.
	// +optional
	SOA *SOARecord `json:"soa,omitempty"`
	// SRV is an endpoint of a service.
	// +optional
	SRV *SRVRecord `json:"srv,omitempty"`
	// SSHFP is the fingerprint of an SSH host key.
	// +optional
	SSHFP *SSHFPRecord `json:"sshfp,omitempty"`
	// SVCB is an endpoint of a service, with parameters.
	// +optional
	SVCB *SVCBRecord `json:"svcb,omitempty"`
	// TLSA is a certificate association for DANE.
	// +optional
	TLSA *TLSARecord `json:"tlsa,omitempty"`
	// TXT is a text.
	// +optional
	TXT *TXTRecord `json:"txt,omitempty"`
}

// ARecord is the value of an A record.
type ARecord struct {
	// Content is an address such as 192.0.2.1.
	// +kubebuilder:validation:Format=ipv4
	Content string `json:"content"`
}

// AAAARecord is the value of an AAAA record.
type AAAARecord struct {
	// Content is an address such as 2001:db8::1.
	// +kubebuilder:validation:Format=ipv6
	Content string `json:"content"`
}

// TargetRecord is the value of a CNAME or ALIAS record.
type TargetRecord struct {
	// Content is the target. It is absolute, with or without a final dot.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9_/-]{1,63}\.)*[A-Za-z0-9_/-]{1,63}\.?$`
	Content string `json:"content"`
}

// NSRecord is the value of an NS record.
type NSRecord struct {
	// Content is the server's host name. It is absolute, with or without a final dot.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9-]{1,63}\.)*[A-Za-z0-9-]{1,63}\.?$`
	Content string `json:"content"`
}

// PTRRecord is the value of a PTR record.
type PTRRecord struct {
	// Content is the target. It is absolute, with or without a final dot.
	Content string `json:"content"`
}

// TXTRecord is the value of a TXT record.
type TXTRecord struct {
	// Content is served as written, less the white space around it, and split into strings of
	// 255 bytes. If it consists of double-quoted strings alone, it is read as in a zone file.
	Content string `json:"content"`
}

// MXRecord is the value of an MX record.
type MXRecord struct {
	// Preference orders the servers; the lowest is tried first.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Preference int64 `json:"preference"`
	// Exchange is the server's host name, or a single dot if the domain takes no mail.
	// +kubebuilder:validation:MinLength=1
	Exchange string `json:"exchange"`
}

// SRVRecord is the value of an SRV record.
type SRVRecord struct {
	// Priority orders the targets; the lowest is tried first.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Priority int64 `json:"priority"`
	// Weight shares the load among targets of one priority.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Weight int64 `json:"weight"`
	// Port is the service's port.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Port int64 `json:"port"`
	// Target is a host name, or a single dot if there is no such service.
	// +kubebuilder:validation:MinLength=1
	Target string `json:"target"`
}

// CAARecord is the value of a CAA record.
type CAARecord struct {
	// Flag is 128 if an authority must understand the tag, and otherwise 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=255
	Flag int64 `json:"flag"`
	// Tag is the property, such as issue, issuewild or iodef.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]+$`
	Tag string `json:"tag"`
	// Value is the property's value, with or without double quotes around it.
	// +kubebuilder:validation:MinLength=1
	Value string `json:"value"`
}

// TLSARecord is the value of a TLSA record.
type TLSARecord struct {
	// Usage says how the certificate is checked, from 0 (PKIX-TA) to 3 (DANE-EE).
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=255
	Usage int64 `json:"usage"`
	// Selector is 0 for the whole certificate, or 1 for its public key.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=255
	Selector int64 `json:"selector"`
	// MatchingType is 0 for the data itself, 1 for its SHA-256, or 2 for its SHA-512.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=255
	MatchingType int64 `json:"matchingType"`
	// CertData is the data to match, in hexadecimal.
	CertData string `json:"certData"`
}

// DSRecord is the value of a DS record.
type DSRecord struct {
	// KeyTag identifies the subdomain's key.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	KeyTag int64 `json:"keyTag"`
	// Algorithm is that of the key, such as 13 for ECDSA P-256.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=255
	Algorithm int64 `json:"algorithm"`
	// DigestType is 1 for SHA-1, 2 for SHA-256, or 4 for SHA-384.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=255
	DigestType int64 `json:"digestType"`
	// Digest is in hexadecimal.
	Digest string `json:"digest"`
}

// SSHFPRecord is the value of an SSHFP record.
type SSHFPRecord struct {
	// Algorithm is 1 for RSA, 2 for DSA, 3 for ECDSA, 4 for Ed25519, or 6 for Ed448.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=255
	Algorithm int64 `json:"algorithm"`
	// FingerprintType is 1 for SHA-1, or 2 for SHA-256.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=255
	FingerprintType int64 `json:"fingerprintType"`
	// Fingerprint is in hexadecimal.
	Fingerprint string `json:"fingerprint"`
}

// NAPTRRecord is the value of a NAPTR record.
type NAPTRRecord struct {
	// Order says which rules are tried first: the lowest.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Order int64 `json:"order"`
	// Preference ranks the rules of one order.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Preference int64 `json:"preference"`
	// Flags say what the result is, such as S for the name of SRV records or U for a URI.
	// +optional
	Flags string `json:"flags,omitempty"`
	// Service names the service and its protocol, such as SIP+D2U.
	// +optional
	Service string `json:"service,omitempty"`
	// Regexp is the substitution, such as !^.*$!sip:info@example.com!. A backslash is written once.
	// +optional
	Regexp string `json:"regexp,omitempty"`
	// Replacement is the next name to look up. Empty or a single dot means none.
	// +optional
	Replacement string `json:"replacement,omitempty"`
}

// SVCBRecord is the value of an SVCB or HTTPS record.
type SVCBRecord struct {
	// Priority orders the endpoints. 0 makes the record an alias, whose params are dropped.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Priority int64 `json:"priority"`
	// Target is the endpoint's name. Empty or a single dot means the record's own name.
	// +optional
	Target string `json:"target"`
	// Params are mandatory, alpn, no-default-alpn, port, ipv4hint, ech, ipv6hint, dohpath
	// and keyNNNNN. Separate the items of a list with commas.
	// +optional
	Params map[string]string `json:"params,omitempty"`
}

// SOARecord is the value of an SOA record.
type SOARecord struct {
	// MName is the primary nameserver.
	// +kubebuilder:validation:MinLength=1
	MName string `json:"mname"`
	// RName is the contact, as hostmaster.example.com or hostmaster@example.com.
	// +kubebuilder:validation:MinLength=1
	RName string `json:"rname"`
	// Serial is a lower bound: PowerDNS raises the serial with every change.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4294967295
	Serial *int64 `json:"serial,omitempty"`
	// Refresh is how often secondaries check the serial, in seconds. Unset or 0 means 10800.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4294967295
	Refresh *int64 `json:"refresh,omitempty"`
	// Retry is how soon they try again after a failure, in seconds. Unset or 0 means 3600.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4294967295
	Retry *int64 `json:"retry,omitempty"`
	// Expire is how long they serve without the primary, in seconds. Unset or 0 means 604800.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4294967295
	Expire *int64 `json:"expire,omitempty"`
	// TTL is how long the absence of a record may be cached, in seconds. Unset or 0 means 3600.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4294967295
	TTL *int64 `json:"ttl,omitempty"`
}
