// Package oci reads from and pushes to one repository of a registry, with oras-go doing the authentication.
//
// Every answer is whole, within a size limit and, where it has a digest, verified. Credentials go only to the registry
// and the token service that it names. An error names its cause and reads the same on every try: it holds no address,
// time or free text from the server, so it can go into a condition. If the registry asked for a pause, the error
// wraps one with a method RetryAfter() time.Duration.
package oci

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/settle/settle/internal/remote/httpx"
)

// Options tune a Client. The zero value is ready for use.
type Options struct {
	// Timeout bounds one attempt at a request, its body included. The default is 20 seconds.
	Timeout time.Duration
	// RetryDelay is the pause before the first retry, and doubles with each further one. The default is 50 ms.
	RetryDelay time.Duration
}

// Client reads from one repository. It is safe for concurrent use. Keep it, as it holds the token.
type Client struct {
	repo   Repository
	origin *url.URL
	auth   *auth.Client
	tokens *tokens
	sent   atomic.Int64
	// noHeadDigest is set once the registry has shown that its answers to HEAD carry no digest.
	noHeadDigest atomic.Bool
}

// New returns a client for repo. It sends no request.
func New(repo Repository, opts Options) (*Client, error) {
	if err := repo.Validate(); err != nil {
		return nil, err
	}
	c := &Client{repo: repo, origin: &url.URL{Scheme: "https", Host: repo.reference().Host()}}
	transport, err := httpx.New(httpx.Options{
		CABundle:   repo.CABundle,
		Timeout:    cmp.Or(opts.Timeout, 20*time.Second),
		RetryDelay: cmp.Or(opts.RetryDelay, 50*time.Millisecond),
		BeforeSend: func(*http.Request) error {
			c.sent.Add(1)
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	c.tokens = &tokens{transport: transport, fetches: auth.NewCache()}
	if repo.PlainHTTP {
		c.origin.Scheme = "http"
	}
	// The auth client drops credentials from a redirect that leaves the origin.
	c.auth = &auth.Client{Client: &http.Client{Transport: c.tokens}, Cache: c.tokens}
	c.auth.SetUserAgent("settle")
	credential := auth.Credential{AccessToken: repo.AccessToken, RefreshToken: repo.RefreshToken}
	if repo.Username != "" && repo.Password != "" {
		credential.Username, credential.Password = repo.Username, repo.Password
	}
	if credential != auth.EmptyCredential {
		c.auth.Credential = auth.StaticCredential(repo.Registry, credential)
	}
	return c, nil
}

// Requests returns how many HTTP requests the client has sent, challenges, tokens and retries included.
func (c *Client) Requests() int64 { return c.sent.Load() }

// Get reads at most limit bytes from a path outside the distribution API, with the repository's pull permission.
func (c *Client) Get(ctx context.Context, path string, query url.Values, limit int64) ([]byte, error) {
	u := c.url(path)
	u.RawQuery = query.Encode()
	r, err := c.do(ctx, http.MethodGet, u, "application/json", limit)
	return r.body, err
}

func (c *Client) url(path string) *url.URL {
	return &url.URL{Scheme: c.origin.Scheme, Host: c.origin.Host, Path: path}
}

// reply is a whole answer with status 200.
type reply struct {
	header http.Header
	body   []byte
}

func (c *Client) do(ctx context.Context, method string, u *url.URL, accept string, limit int64) (reply, error) {
	ctx = auth.AppendRepositoryScope(ctx, c.repo.reference(), auth.ActionPull)
	ctx = context.WithValue(ctx, callKey{}, &call{url: u, limit: limit, token: c.tokens.current.Load()})
	req, err := http.NewRequestWithContext(ctx, method, u.String(), nil)
	if err != nil {
		return reply{}, errors.New("the request's URL is not valid")
	}
	req.Header.Set("Accept", accept)
	if accept == acceptManifest {
		// Keppel's clean-up spares what was pulled lately, and reading annotations is no use of an image.
		req.Header.Set("X-Keppel-No-Count-Towards-Last-Pulled", "1")
	}
	resp, err := c.auth.Do(req)
	if err != nil {
		return reply{}, c.explain(ctx, err)
	}
	defer func() { _ = resp.Body.Close() }()
	body := httpx.Body(resp)
	if resp.StatusCode != http.StatusOK {
		return reply{}, c.explain(ctx, &statusError{status: resp.StatusCode, body: body})
	}
	return reply{header: resp.Header, body: body}, nil
}
