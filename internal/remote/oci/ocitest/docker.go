package ocitest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/settle/settle/internal/remote/oci"
)

// ErrNotInstalled is StartDocker's error without the program. A test should skip with its text.
var ErrNotInstalled = errors.New(
	"docker-registry is not on PATH; install it with: apt-get install --no-install-recommends docker-registry")

// DockerOptions describe a real registry. The zero value is anonymous and plain HTTP.
type DockerOptions struct {
	// Username turns on basic authentication.
	Username, Password string
	// TLS serves HTTPS with a certificate from a private CA.
	TLS bool
}

// Docker is a running docker-registry, the CNCF's distribution.
type Docker struct {
	*Pusher
	// Host is host:port.
	Host string
	// CABundle is the PEM certificate to trust, if TLS is on.
	CABundle string

	opts      DockerOptions
	dir       string
	cmd       *exec.Cmd
	transport *http.Transport
}

// StartDocker starts docker-registry on a temporary folder. It runs until Close, or until ctx is done.
func StartDocker(ctx context.Context, opts DockerOptions) (*Docker, error) {
	program, err := exec.LookPath("docker-registry")
	if err != nil {
		return nil, ErrNotInstalled
	}
	d := &Docker{opts: opts, transport: &http.Transport{}}
	if d.dir, err = os.MkdirTemp("", "docker-registry"); err != nil {
		return nil, err
	}
	err = d.configure()
	if err == nil {
		err = d.run(ctx, program)
	}
	if err != nil {
		d.Close()
		return nil, fmt.Errorf("starting docker-registry: %w", err)
	}
	scheme := "http://"
	if opts.TLS {
		scheme = "https://"
	}
	client := &http.Client{Transport: d.transport, Timeout: time.Minute}
	d.Pusher = newPusher(scheme+d.Host, func(req *http.Request) (*http.Response, error) {
		req.SetBasicAuth(opts.Username, opts.Password)
		return client.Do(req)
	})
	return d, nil
}

// configure writes the server's files, which refer to each other by relative paths.
func (d *Docker) configure() error {
	files := map[string][]byte{}
	config := `version: 0.1
log: {accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: data}, delete: {enabled: true}}
http:
  addr: 127.0.0.1:0
`
	if d.opts.TLS {
		cert, err := newCertificate()
		if err != nil {
			return err
		}
		files["tls.crt"], files["tls.key"] = cert.certPEM, cert.keyPEM
		d.CABundle, d.transport.TLSClientConfig = string(cert.certPEM), cert.clientConfig()
		config += "  tls: {certificate: tls.crt, key: tls.key}\n"
	}
	if d.opts.Username != "" {
		hash, err := bcrypt.GenerateFromPassword([]byte(d.opts.Password), bcrypt.MinCost)
		if err != nil {
			return err
		}
		files["htpasswd"] = fmt.Appendf(nil, "%s:%s\n", d.opts.Username, hash)
		config += "auth: {htpasswd: {realm: ocitest, path: htpasswd}}\n"
	}
	files["config.yml"] = []byte(config)
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(d.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

var listening = regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)

// run starts the server, and learns from its log which port it got.
func (d *Docker) run(ctx context.Context, program string) error {
	cmd := exec.CommandContext(ctx, program, "serve", "config.yml")
	cmd.Dir, cmd.Env = d.dir, []string{"OTEL_TRACES_EXPORTER=none"} // and no REGISTRY_* variable overrides the file
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	d.cmd = cmd
	defer time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	var log strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if m := listening.FindStringSubmatch(lines.Text()); m != nil {
			d.Host = m[1]
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return nil
		}
		log.WriteString(lines.Text() + "\n")
	}
	return fmt.Errorf("it ended before it listened:\n%s", &log)
}

// Close stops the registry and removes its folder.
func (d *Docker) Close() {
	d.transport.CloseIdleConnections()
	if d.cmd != nil {
		_ = d.cmd.Process.Kill()
		_ = d.cmd.Wait()
	}
	_ = os.RemoveAll(d.dir)
}

// Repository returns all that a client needs to read the named repository.
func (d *Docker) Repository(name string) oci.Repository {
	return oci.Repository{
		Registry: d.Host, Name: name, Username: d.opts.Username, Password: d.opts.Password, CABundle: d.CABundle,
		PlainHTTP: !d.opts.TLS,
	}
}
