// Package pdns reads and changes the zones of one account in PowerDNS.
package pdns

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/joeig/go-powerdns/v3"

	"github.com/settle/settle/internal/kube/errtext"
	"github.com/settle/settle/internal/remote/httpx"
	"github.com/settle/settle/internal/textfile"
)

const (
	// DefaultAccount marks our zones unless another account is chosen.
	DefaultAccount = "settle"

	maxAccount     = 40 // the width of the column in the SQL backends
	requestTimeout = 30 * time.Second
	maxResponse    = 256 << 20
	maxErrorText   = 300
)

// Config says how to reach PowerDNS.
type Config struct {
	// URL is the web server's address, with or without /api/v1.
	URL string
	// Key is the API key. If it is empty, KeyFile is read for every request, so the key can be rotated.
	Key, KeyFile string
	// Account marks the zones that are ours.
	Account string
}

// A Client is safe for concurrent use.
type Client struct {
	api     *powerdns.Client
	sender  transport
	account string
}

// New checks the configuration, without contacting PowerDNS.
func New(cfg Config) (*Client, error) {
	base, err := url.Parse(cfg.URL)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" || base.User != nil:
		return nil, errors.New("the URL must look like http://127.0.0.1:8081, with no user or password")
	case cfg.Account == "" || len(cfg.Account) > maxAccount:
		return nil, fmt.Errorf("the account must have 1 to %d characters", maxAccount)
	}
	t := transport{Config: cfg, prefix: strings.TrimSuffix(strings.TrimSuffix(base.Path, "/"), "/api/v1")}
	if _, err := t.key(); err != nil {
		return nil, err
	}
	return newClient(t, nil), nil
}

// Guarded returns a client that calls mayWrite right before each request that
// writes, and sends none for which it returns an error.
func (c *Client) Guarded(mayWrite func(context.Context) error) *Client {
	return newClient(c.sender, mayWrite)
}

func newClient(t transport, mayWrite func(context.Context) error) *Client {
	// There are no retries: a write whose answer was lost may have been made, so the next pass reads first.
	opts := httpx.Options{Timeout: requestTimeout, MaxBytes: maxResponse, BeforeSend: func(req *http.Request) error {
		if mayWrite == nil || req.Method == http.MethodGet {
			return nil
		}
		return mayWrite(req.Context())
	}}
	t.next, _ = httpx.New(opts) // which fails only for a CA bundle
	httpClient := &http.Client{
		Transport: &t,
		// The key must not follow a redirect.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Client{api: powerdns.New(t.URL, "", powerdns.WithHTTPClient(httpClient)), sender: t, account: t.Account}
}

func statusOf(err error) int {
	if e, ok := errors.AsType[*powerdns.Error](err); ok {
		return e.StatusCode
	}
	return 0
}

// failure describes an error for a condition. Only PowerDNS's own refusals keep
// their text: a proxy's error page may hold a request ID, or the key.
func failure(action string, err error) error {
	err = httpx.WithoutURL(err)
	switch code := statusOf(err); code {
	case 0:
		return fmt.Errorf("%s: %w", action, err)
	case http.StatusUnauthorized:
		return fmt.Errorf("%s: the API key was refused", action)
	case http.StatusUnprocessableEntity:
		return fmt.Errorf("%s: %s", action, errtext.Cut(err.Error(), maxErrorText))
	default:
		return fmt.Errorf("%s: %s", action, httpx.Status(code))
	}
}

// transport adds what go-powerdns lacks: a key that may change, and a path before /api/v1.
type transport struct {
	Config
	prefix string
	next   *httpx.Transport
}

func (t *transport) key() (string, error) {
	key := t.Key
	if key == "" {
		data, err := os.ReadFile(t.KeyFile)
		if err != nil {
			return "", fmt.Errorf("reading the API key: %w", err)
		}
		key = string(textfile.Decode(data))
	}
	key = strings.TrimSpace(key)
	if key == "" || strings.ContainsFunc(key, func(c rune) bool { return c < ' ' }) {
		return "", errors.New("the API key must be one line of UTF-8 text, and not empty")
	}
	return key, nil
}

func (t *transport) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	defer func() { count(req.URL.Host, resp, err) }()
	key, err := t.key()
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.URL.Path = t.prefix + req.URL.Path
	req.Header.Set("X-API-Key", key)
	req.Header.Set("Accept", "application/json")
	return t.next.RoundTrip(req)
}
