package apitap

import (
	"encoding/pem"
	"fmt"
	"sync"

	"k8s.io/client-go/util/cert"
)

// Certificate is a serving certificate for loopback, its key, and the authority that clients must trust, in PEM.
type Certificate struct{ CA, Cert, Key []byte }

// NewCertificate returns a leaf and its authority, since rustls refuses a server whose own certificate is an
// authority's. They are made once in a process, as RSA keys are slow to generate.
func NewCertificate() (Certificate, error) { return certificate() }

var certificate = sync.OnceValues(func() (Certificate, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return Certificate{}, fmt.Errorf("making a certificate: %w", err)
	}
	leaf, authority := pem.Decode(chain)
	return Certificate{CA: authority, Cert: pem.EncodeToMemory(leaf), Key: key}, nil
})
