// Package pdnstest runs a real PowerDNS on loopback, behind a proxy that counts
// API requests and injects faults.
package pdnstest

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/joeig/go-powerdns/v3"
	"github.com/miekg/dns"
)

// Key is the API key of every Server.
const Key = "test-api-key"

// Patience is a time-out that only a failing test reaches.
const Patience = 2 * time.Minute

const (
	schemaFile   = "/usr/share/pdns-backend-sqlite3/schema/schema.sqlite3.sql"
	databaseFile = "pdns.db"
)

// A Backend is where PowerDNS keeps its zones.
type Backend string

// The back ends. SQLite keeps no DNSSEC keys unless it is told to.
const (
	SQLite       Backend = "sqlite"
	SQLiteDNSSEC Backend = "sqlite-dnssec"
	LMDB         Backend = "lmdb"
)

// A Server is PowerDNS with a database of its own.
type Server struct {
	// URL leads to the API through the proxy.
	URL string
	// Admin reaches the API directly, unrecorded.
	Admin *powerdns.Client

	program, dir string
	backendFlags []string
	dnsAddress   string
	process      *exec.Cmd
	exited       chan struct{}

	mu         sync.Mutex
	api        *url.URL
	writes     []Request
	reads      int
	intercept  Interceptor
	rewrite    func(body string) string
	imitates51 bool
}

// Start runs a server on SQLite until the test ends. It skips the test if PowerDNS is not installed.
func Start(t testing.TB) *Server {
	t.Helper()
	return StartOn(t, SQLite)
}

// StartOn is [Start] with a choice of back end.
func StartOn(t testing.TB, backend Backend) *Server {
	t.Helper()
	program, err := exec.LookPath("pdns_server")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pdns_server")
	}
	if err != nil {
		t.Skipf("%v; on Debian: apt-get install pdns-server", err)
	}
	dir, err := os.MkdirTemp("", "pdns-") // short, since it holds a socket
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	s := &Server{program: program, dir: dir, backendFlags: backend.prepare(t, filepath.Join(dir, databaseFile))}
	t.Cleanup(s.Stop)
	s.Resume(t)
	proxy := httptest.NewServer(s)
	t.Cleanup(proxy.Close)
	s.URL = proxy.URL
	return s
}

// prepare makes an empty database, and returns the flags that lead to it.
func (b Backend) prepare(t testing.TB, file string) []string {
	t.Helper()
	if b == LMDB {
		if modules, _ := filepath.Glob("/usr/lib/*/pdns/liblmdbbackend.so"); len(modules) == 0 {
			t.Skip("PowerDNS lacks its LMDB back end; on Debian: apt-get install pdns-backend-lmdb")
		}
		return []string{"--launch=lmdb", "--lmdb-filename=" + file, "--lmdb-shards=1", "--lmdb-sync-mode=nosync"}
	}
	_, sqliteErr := exec.LookPath("sqlite3")
	schema, schemaErr := os.ReadFile(schemaFile)
	if err := cmp.Or(sqliteErr, schemaErr); err != nil {
		t.Skipf("%v; on Debian: apt-get install pdns-backend-sqlite3 sqlite3", err)
	}
	sqlite := exec.Command("sqlite3", file)
	sqlite.Stdin = strings.NewReader("PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL;\n" + string(schema))
	if out, err := sqlite.CombinedOutput(); err != nil {
		t.Fatalf("creating the database: %v: %s", err, out)
	}
	flags := []string{"--launch=gsqlite3", "--gsqlite3-database=" + file, "--gsqlite3-pragma-synchronous=0"}
	if b == SQLiteDNSSEC {
		flags = append(flags, "--gsqlite3-dnssec=yes")
	}
	return flags
}

// Resume starts a stopped server again, with its data and behind the same URL.
func (s *Server) Resume(t testing.TB) {
	t.Helper()
	for range 5 { // another process may take a port first
		if s.launch(t) {
			return
		}
	}
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	t.Fatalf("PowerDNS does not start:\n%s", log)
}

func (s *Server) launch(t testing.TB) bool {
	t.Helper()
	dnsPort, apiPort := freePort(t), freePort(t)
	log, err := os.Create(filepath.Join(s.dir, "log"))
	must(t, err)
	defer log.Close()
	process := exec.Command(s.program, "--no-config", "--socket-dir="+s.dir, "--disable-syslog",
		"--local-address=127.0.0.1", fmt.Sprint("--local-port=", dnsPort),
		"--api=yes", "--api-key="+Key, "--webserver=yes", "--webserver-address=127.0.0.1",
		fmt.Sprint("--webserver-port=", apiPort),
		"--cache-ttl=0", "--query-cache-ttl=0", "--negquery-cache-ttl=0", // a cached answer could hide a gap
		"--security-poll-suffix=") // or it would call its vendor
	process.Args = append(process.Args, s.backendFlags...)
	process.Stdout, process.Stderr = log, log
	dieWithParent(process)
	must(t, process.Start())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = process.Wait()
	}()
	s.process, s.exited = process, exited

	// The log tells, where a probe might reach another process that took the port.
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); {
		text, _ := os.ReadFile(log.Name())
		if bytes.Contains(text, []byte("ready to distribute questions")) &&
			bytes.Contains(text, []byte("Listening for HTTP requests")) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.api = &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", apiPort)}
			s.dnsAddress = fmt.Sprint("127.0.0.1:", dnsPort)
			s.Admin = powerdns.New(s.api.String(), "", powerdns.WithAPIKey(Key))
			return true
		}
		select {
		case <-exited:
			return false
		case <-time.After(10 * time.Millisecond):
		}
	}
	s.Stop()
	return false
}

// Stop kills the server. The proxy then breaks every connection.
func (s *Server) Stop() {
	s.mu.Lock()
	s.api = nil
	s.mu.Unlock()
	if s.process != nil {
		_ = s.process.Process.Kill()
		<-s.exited
	}
}

// DNSAddress returns where the server answers questions, until it is stopped.
func (s *Server) DNSAddress() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dnsAddress
}

// Ask sends a DNS question over TCP, and returns the answers of that type.
func (s *Server) Ask(name string, recordType uint16) ([]dns.RR, error) {
	client := &dns.Client{Net: "tcp", Timeout: Patience}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(dns.Fqdn(name), recordType), s.DNSAddress())
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(reply.Answer, func(rr dns.RR) bool { return rr.Header().Rrtype != recordType }), nil
}

// Serves returns an error unless the answers are exactly these, in any order.
func (s *Server) Serves(name string, recordType uint16, want ...string) error {
	answers, err := s.Ask(name, recordType)
	if err != nil {
		return err
	}
	var got []string
	for _, rr := range answers {
		got = append(got, strings.TrimPrefix(rr.String(), rr.Header().String()))
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("%s %s is %q, want %q", name, dns.Type(recordType), got, want)
	}
	return nil
}

func freePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
