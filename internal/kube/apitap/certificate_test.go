package apitap_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/settle/settle/internal/kube/apitap"
)

// Go accepts a certificate that is its own authority, so the rules of stricter clients are spelt out.
func TestTheCertificateSuitsStrictClients(t *testing.T) {
	c, err := apitap.NewCertificate()
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(c.Cert, c.Key)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.CA)
	chains, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "127.0.0.1"})
	if err != nil || len(chains[0]) != 2 {
		t.Fatalf("got %v, %v; want a leaf and its authority", chains, err)
	}
	leaf, ca := chains[0][0], chains[0][1]
	if leaf.IsCA {
		t.Error("the leaf is an authority, which rustls refuses")
	}
	if len(leaf.AuthorityKeyId) == 0 || !bytes.Equal(leaf.AuthorityKeyId, ca.SubjectKeyId) {
		t.Error("the leaf does not name its authority's key, which Python 3.13 refuses")
	}
}
