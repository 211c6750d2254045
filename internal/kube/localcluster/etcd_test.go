package localcluster

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEtcdServesOnlyTheAPIServer(t *testing.T) {
	c, err := Start(t.Context(), Options{})
	if errors.Is(err, ErrNoAPIServer) {
		t.Skip(err)
	}
	must(t, err)
	defer func() { must(t, c.Stop()) }()

	authority, err := os.ReadFile(filepath.Join(c.Dir(), etcdCAFile))
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	apiServer, err := tls.LoadX509KeyPair(filepath.Join(c.Dir(), etcdCertFile), filepath.Join(c.Dir(), etcdKeyFile))
	must(t, err)
	admin, err := tls.X509KeyPair(c.admin.CertData, c.admin.KeyData)
	must(t, err)

	for who, tc := range map[string]struct {
		scheme string
		cert   tls.Certificate
		served bool
	}{
		"the API server":                 {"https", apiServer, true},
		"a client without TLS":           {scheme: "http"},
		"a client without a certificate": {scheme: "https"},
		"a user of the cluster":          {scheme: "https", cert: admin},
	} {
		transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
			RootCAs: roots, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				return &tc.cert, nil
			},
		}}
		url := tc.scheme + "://" + c.etcd.Clients[0].Addr().String() + "/version"
		resp, err := (&http.Client{Transport: transport}).Get(url)
		if err == nil {
			must(t, resp.Body.Close())
		}
		if served := err == nil && resp.StatusCode == http.StatusOK; served != tc.served {
			t.Errorf("%s: served is %t (%v)", who, served, err)
		}
	}
	folder, err := os.Stat(c.Dir())
	must(t, err)
	if listeners := len(c.etcd.Clients) + len(c.etcd.Peers); listeners != 1 || folder.Mode().Perm() != 0o700 {
		t.Errorf("etcd has %d listeners, and its folder the mode %v", listeners, folder.Mode())
	}
}
