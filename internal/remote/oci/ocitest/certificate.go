package ocitest

import (
	"crypto/tls"
	"crypto/x509"

	"k8s.io/client-go/util/cert"
)

const keppelHost = "keppel.localhost"

// certificate is valid for loopback. Its PEM ends with the CA that signed it.
type certificate struct {
	pair            tls.Certificate
	certPEM, keyPEM []byte
}

func newCertificate() (*certificate, error) {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost", keppelHost})
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	return &certificate{pair, certPEM, keyPEM}, err
}

func (c *certificate) serverConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.pair}, MinVersion: tls.VersionTLS12}
}

func (c *certificate) clientConfig() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.certPEM)
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}
