package glance

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"golang.org/x/sync/singleflight"

	"github.com/settle/settle/internal/remote/httpx"
)

const (
	// renewBefore is how long before its expiry a token is replaced.
	renewBefore = time.Minute

	// catalogTTL is how long a token's catalog is believed although listings fail.
	catalogTTL = 5 * time.Minute

	// maxRegionsNamed bounds the regions that an error offers instead of an unknown one.
	maxRegionsNamed = 30
)

// A session is one login at one Keystone.
type session struct {
	identity    *url.URL
	credentials Credentials
	account     *account
	transport   *httpx.Transport
	now         func() time.Time

	logins  singleflight.Group
	current atomic.Pointer[token]
}

type token struct {
	id                string
	obtained, expires time.Time
	endpoints         map[string]string // the public image endpoint of each region
}

func newSession(q Query, lim limits, now func() time.Time) (*session, error) {
	identity, err := q.identityURL()
	if err != nil {
		return nil, err
	}
	// There are no retries: the poller has its own, and a login whose answer was lost may have been refused.
	transport, err := httpx.New(httpx.Options{CABundle: q.CABundle, Timeout: lim.requestTimeout, MaxBytes: lim.replyBytes})
	if err != nil {
		return nil, err
	}
	return &session{identity: identity, credentials: q.Credentials, transport: transport, now: now}, nil
}

// service returns a client for an endpoint. It is built by hand because
// gophercloud's constructors spend a request on version discovery.
func (s *session) service(endpoint *url.URL, tokenID string) *gophercloud.ServiceClient {
	provider := &gophercloud.ProviderClient{
		HTTPClient: http.Client{Transport: s.transport, CheckRedirect: checkRedirect}, TokenID: tokenID,
	}
	provider.UserAgent.Prepend("settle")
	return &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: endpoint.String()}
}

// token returns the current token, and logs in if there is none. Callers that
// arrive together share one login, which none of them can cancel for the rest.
func (s *session) token(ctx context.Context) (*token, error) {
	action := "logging in at " + s.identity.Host + " as " + s.credentials.String()
	if tok := s.valid(); tok != nil {
		return tok, nil
	}
	login := s.logins.DoChan("", func() (any, error) {
		if tok := s.valid(); tok != nil {
			return tok, nil
		}
		tok, err := s.login(context.WithoutCancel(ctx))
		s.current.Store(tok)
		return tok, err
	})
	select {
	case result := <-login:
		if result.Err != nil {
			return nil, explain(action, result.Err)
		}
		return result.Val.(*token), nil
	case <-ctx.Done():
		return nil, fmt.Errorf("%s: %w", action, httpx.Interrupted(ctx))
	}
}

func (s *session) valid() *token {
	if tok := s.current.Load(); tok != nil && s.now().Add(renewBefore).Before(tok.expires) {
		return tok
	}
	return nil
}

// forget drops a token, unless another query has replaced it already.
func (s *session) forget(tok *token) { s.current.CompareAndSwap(tok, nil) }

// suspectEndpoint is called after a failure. The endpoint may have moved, which only a new login would show.
func (s *session) suspectEndpoint(tok *token) {
	if s.now().Sub(tok.obtained) > catalogTTL {
		s.forget(tok)
	}
}

func (s *session) login(ctx context.Context) (*token, error) {
	result, err := s.account.login(s.credentials, func(options *tokens.AuthOptions) tokens.CreateResult {
		return tokens.Create(ctx, s.service(s.identity, ""), options)
	})
	if err != nil {
		return nil, err
	}
	issued, err := result.ExtractToken()
	if err != nil {
		return nil, err
	}
	if issued.ID == "" {
		return nil, reason("the reply holds no token")
	}
	catalog, err := result.ExtractServiceCatalog()
	if err != nil {
		return nil, err
	}

	tok := &token{id: issued.ID, obtained: s.now(), expires: issued.ExpiresAt, endpoints: map[string]string{}}
	for _, service := range catalog.Entries {
		for _, e := range service.Endpoints {
			if service.Type == "image" && e.Interface == "public" {
				tok.addEndpoint(e.RegionID, e.URL)
				tok.addEndpoint(e.Region, e.URL)
			}
		}
	}
	return tok, nil
}

func (c Credentials) secret() string {
	if c.isApplication() {
		return c.ApplicationCredentialSecret
	}
	return c.Password
}

func (c Credentials) authOptions() *tokens.AuthOptions {
	if c.isApplication() {
		// It carries its own scope, and Keystone refuses another.
		return &tokens.AuthOptions{
			ApplicationCredentialID: c.ApplicationCredentialID, ApplicationCredentialSecret: c.ApplicationCredentialSecret,
		}
	}
	return &tokens.AuthOptions{
		Username:   c.Username,
		Password:   c.Password,
		DomainName: c.UserDomainName,
		Scope:      tokens.Scope{ProjectName: c.ProjectName, DomainName: c.ProjectDomainName},
	}
}

// addEndpoint keeps the first endpoint of a region, as other OpenStack clients do.
func (t *token) addEndpoint(region, endpoint string) {
	if _, known := t.endpoints[region]; region != "" && !known {
		t.endpoints[region] = endpoint
	}
}

func (t *token) imageEndpoint(region string) (*url.URL, error) {
	endpoint, ok := t.endpoints[region]
	if !ok {
		others := slices.Sorted(maps.Keys(t.endpoints))
		return nil, fmt.Errorf("the Keystone catalog has no public image endpoint for this region, only for %.64q",
			others[:min(len(others), maxRegionsNamed)])
	}
	u, ok := serviceURL(endpoint, "v2")
	if !ok {
		return nil, reason("the image endpoint in the Keystone catalog is not a plain HTTP or HTTPS URL")
	}
	return u, nil
}
