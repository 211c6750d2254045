package forge

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/settle/settle/internal/remote/httpx"
)

const (
	acceptBytes    = "application/octet-stream"
	acceptAnything = "*/*"
	maxRedirects   = 10
	// requestTimeout is generous, since a download has a deadline of its own.
	requestTimeout = 5 * time.Minute
)

var (
	errNotFound     = errors.New("not found")
	errUnauthorized = errors.New("not authorized")
	errRateLimit    = errors.New("the rate limit is used up; on GitHub and GitLab, a token in the config Secret raises it")
	errForbidden    = errors.New("the server answered " + httpx.Status(http.StatusForbidden))
)

// A client sends its token to one host only. Its errors read the same on every
// try, and hold nothing that the server wrote.
type client struct {
	http             http.Client
	tokenHost, token string
}

func newClient(transport http.RoundTripper, tokenHost, token string) *client {
	c := &client{tokenHost: tokenHost, token: token}
	c.http = http.Client{Transport: transport, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		switch {
		case len(via) >= maxRedirects:
			return errors.New("too many redirects")
		case req.URL.Scheme != "https":
			return errors.New("refusing a redirect away from https")
		}
		c.authorize(req) // net/http would pass the token on to subdomains and other ports
		return nil
	}}
	return c
}

func (c *client) anonymous() *client { return newClient(c.http.Transport, "", "") }

func (c *client) authorize(req *http.Request) {
	req.Header.Del("Authorization")
	if c.token != "" && req.URL.Host == c.tokenHost {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
}

func (c *client) get(ctx context.Context, address, accept string, limit int64) ([]byte, http.Header, error) {
	req, err := http.NewRequestWithContext(httpx.WithMaxBytes(ctx, limit), http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Accept", accept)
	req.Header.Set("User-Agent", "settle")
	c.authorize(req)
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, nil, httpx.WithoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, nil, statusError(resp)
	}
	return httpx.Body(resp), resp.Header, nil
}

func statusError(resp *http.Response) error {
	code, pause := resp.StatusCode, askedPause(resp.Header)
	switch {
	case code == http.StatusNotFound:
		return errNotFound
	case code == http.StatusUnauthorized:
		return errUnauthorized
	case code == http.StatusTooManyRequests, code == http.StatusForbidden && pause > 0:
		if pause == 0 {
			pause = time.Minute
		}
		return httpx.WithRetryAfter(errRateLimit, pause)
	case code == http.StatusForbidden:
		return httpx.WithRetryAfter(errForbidden, time.Minute) // GitHub's secondary rate limit may come with no header
	}
	return httpx.WithRetryAfter(errors.New("the server answered "+httpx.Status(code)), pause)
}

// askedPause returns how long the server wants to be left alone, or zero.
func askedPause(header http.Header) time.Duration {
	if pause := httpx.AskedPause(header); pause > 0 {
		return pause
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} { // GitHub's and GitLab's
		reset, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64)
		if err == nil && header.Get(prefix+"Remaining") == "0" {
			return max(httpx.Until(header, time.Unix(reset, 0)), time.Second)
		}
	}
	return 0
}
