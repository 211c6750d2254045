package dns_test

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	wire "github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
)

// The certificate is for an apex and its wildcard, whose two challenges have one name.
func TestACMEWorksBesideTheAgent(t *testing.T) {
	b := newBed(t)
	b.agentOptions.Interval = often
	direct, _ := b.start().served()
	declared := newZone(b.ns, "declared", "example.org")
	b.create(b.up, declared)
	b.eventually(b.ready(declared))
	ca := startPebble(b)

	// One lego writes to PowerDNS itself, and the agent polls while each of its changes stands.
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.pdns.ServeHTTP(w, r)
		if r.Method == http.MethodPatch {
			await(b, b.polled())
		}
	}))
	defer api.Close()
	// The other has a shared record set made for each challenge, as a tenant without the API key must.
	hook := httptest.NewServer(challengeHook(b, declared))
	defer hook.Close()

	var group errgroup.Group
	group.Go(func() error {
		return ca.obtain("example.com", "pdns", "PDNS_API_URL="+api.URL, "PDNS_API_KEY="+pdnstest.Key)
	})
	group.Go(func() error { return ca.obtain("example.org", "httpreq", "HTTPREQ_ENDPOINT="+hook.URL) })
	b.must(group.Wait())
	b.eventually(b.serves("_acme-challenge.example.com", wire.TypeTXT), b.undeclared(b.up, direct, 0),
		b.serves("_acme-challenge.example.org", wire.TypeTXT), b.counts(declared, 3),
		b.serves("www.example.com", wire.TypeA, "192.0.2.1"))
}

// await is eventually for a goroutine that is not the test's.
func await(b *bed, check func() error) {
	for deadline := time.Now().Add(pdnstest.Patience); check() != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Error(check())
			return
		}
	}
}

// challengeHook answers lego's httpreq provider.
func challengeHook(b *bed, zone *v1alpha1.DNSZone) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var challenge struct{ FQDN, Value string }
		err := json.NewDecoder(r.Body).Decode(&challenge)
		name := fmt.Sprintf("acme-%.4x", sha256.Sum256([]byte(challenge.Value)))
		set := shared(newSet(zone, name, "TXT", txt(challenge.FQDN, challenge.Value)))
		switch {
		case err != nil:
		case r.URL.Path == "/cleanup":
			err = b.up.Client.Delete(r.Context(), set)
		default:
			err = b.up.Client.Create(r.Context(), set)
			if err == nil {
				await(b, b.ready(set))
			}
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

// A pebble is a certificate authority on loopback, which asks the bed's PowerDNS.
type pebble struct {
	*bed
	url, certificate string
}

func startPebble(b *bed) pebble {
	for _, program := range []string{"pebble", "lego"} {
		if _, err := exec.LookPath(program); err != nil {
			b.Skipf("%v; on Debian: apt-get install pebble lego", err)
		}
	}
	dir := b.TempDir()
	write := func(name string, data []byte) string {
		b.must(os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	lender := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	b.must(err)
	keyFile := write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	certificate := write(
		"cert.pem",
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
	)

	// Below the ports that the kernel hands out, so that none of those is taken meanwhile.
	var listener net.Listener
	for port := 14000 + os.Getpid()%1000; listener == nil && port < 16000; port++ {
		listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	}
	b.must(err)
	address := listener.Addr().String()
	b.must(listener.Close())

	config := fmt.Appendf(
		nil,
		`{"pebble": {"listenAddress": %q, "certificate": %q, "privateKey": %q}}`,
		address,
		certificate,
		keyFile,
	)
	process := exec.CommandContext(
		b.Context(),
		"pebble",
		"-config",
		write("config.json", config),
		"-dnsserver",
		b.pdns.DNSAddress(),
	)
	process.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0"}
	b.must(process.Start())
	b.Cleanup(func() { _ = process.Wait() })
	ca := pebble{bed: b, url: "https://" + address + "/dir", certificate: certificate}
	b.eventually(func() error {
		resp, err := lender.Client().Get(ca.url)
		if err == nil {
			err = resp.Body.Close()
		}
		return err
	})
	return ca
}

// obtain runs lego with one of its DNS providers. It asks no nameserver but the bed's.
func (ca pebble) obtain(domain, provider string, env ...string) error {
	dir, prefix := ca.TempDir(), strings.ToUpper(provider)
	lego := exec.CommandContext(ca.Context(), "lego", "--server", ca.url, "--path", dir, "--http-timeout", "120",
		"--accept-tos", "--email", "a@"+domain, "--domains", domain, "--domains", "*."+domain,
		"--dns", provider, "--dns.resolvers", ca.pdns.DNSAddress(), "--dns.disable-cp", "run")
	lego.Env = append(
		env,
		"LEGO_CA_CERTIFICATES="+ca.certificate,
		prefix+"_POLLING_INTERVAL=1",
		prefix+"_HTTP_TIMEOUT=300",
	)
	if out, err := lego.CombinedOutput(); err != nil {
		return fmt.Errorf("lego with %s: %w\n%s", provider, err, out)
	}
	stem := filepath.Join(dir, "certificates", domain)
	issued, err := tls.LoadX509KeyPair(stem+".crt", stem+".key")
	if err != nil {
		return err
	}
	return errors.Join(issued.Leaf.VerifyHostname(domain), issued.Leaf.VerifyHostname("any."+domain))
}
