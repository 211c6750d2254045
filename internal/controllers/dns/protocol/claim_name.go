package protocol

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// ClaimDomainKey is where a claim that is not named after its domain has it.
const ClaimDomainKey = "domain"

// ClaimName returns the name of the ConfigMap that claims a domain. That is the domain, unless it has an
// underscore or a slash, which no object's name may. Its hash is then too long a label to be any other domain.
func ClaimName(domain string) string {
	if !strings.ContainsAny(domain, "_/") {
		return domain
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(domain)))
}

// ClaimedDomain is the inverse of [ClaimName].
func ClaimedDomain(claim *corev1.ConfigMap) string {
	return cmp.Or(claim.Data[ClaimDomainKey], claim.Name)
}
