// Package glance lists the images of OpenStack regions and reads versions from their names or properties.
//
// It is made to be polled. A listing is whole or it is an error, and neither
// depends on the order of replies, the time or a request ID, so that a caller
// can compare one poll with the last.
package glance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/settle/settle/internal/remote/httpx"
)

var errTokenRefused = errors.New(
	"listing images: 401 Unauthorized: Glance refuses a token that Keystone has just issued")

// An Image is an active image in Glance. Names are not unique.
type Image struct {
	ID        string
	Name      string
	CreatedAt time.Time
	// Properties has those of [Query.Properties] that the image has, as text.
	Properties map[string]string
}

// limits bound what a Client waits for, reads and keeps.
type limits struct {
	requestTimeout time.Duration
	slotTimeout    time.Duration // how long a query counts against Parallel
	sessionIdle    time.Duration // how long an unused login is kept
	replyBytes     int64
	images, pages  int // of one listing
}

var defaultLimits = limits{
	requestTimeout: time.Minute,
	slotTimeout:    10 * time.Second,
	sessionIdle:    time.Hour,
	replyBytes:     32 << 20,
	images:         100_000,
	pages:          5_000,
}

// A Client lists images, and keeps tokens between listings. It is safe for concurrent use.
type Client struct {
	limits  limits
	now     func() time.Time
	limiter limiter

	mu       sync.Mutex
	sessions map[sessionKey]*cachedSession
	accounts map[accountKey]*account
}

// sessionKey leaves out the region, so that regions behind one Keystone share a token.
type sessionKey struct {
	authURL     string
	credentials Credentials
	caBundle    string
}

// A cachedSession keeps a session while it has users, and for a while after.
type cachedSession struct {
	*session
	users  int
	expiry *time.Timer
}

// NewClient returns a client that has logged in nowhere yet.
func NewClient() *Client {
	return &Client{
		limits: defaultLimits, now: time.Now, sessions: map[sessionKey]*cachedSession{}, accounts: map[accountKey]*account{},
	}
}

// List returns the active images of a region, sorted by name and ID. Hidden
// images are left out: hiding is how a cloud's operator withdraws one.
//
// The error's text is the same for the same cause, and does not name the
// region. If the server asked for a pause, the error has a method
// RetryAfter() time.Duration. Credentials that a Keystone has refused
// fail again without a request.
func (c *Client) List(ctx context.Context, q Query) ([]Image, error) {
	if err := q.validate(); err != nil {
		return nil, err
	}
	s, release, err := c.session(q)
	if err != nil {
		return nil, err
	}
	defer release()

	done, err := c.limiter.acquire(ctx, q.Credentials, q.parallel(), c.limits.slotTimeout)
	if err != nil {
		return nil, fmt.Errorf("waiting for the queries of other regions: %w", httpx.Interrupted(ctx))
	}
	defer done()

	images, err := c.listOnce(ctx, s, q)
	if errors.Is(err, errTokenRefused) { // revoked, or expired by the server's clock
		images, err = c.listOnce(ctx, s, q)
	}
	return images, err
}

func (c *Client) listOnce(ctx context.Context, s *session, q Query) ([]Image, error) {
	tok, err := s.token(ctx)
	if err != nil {
		return nil, err
	}
	endpoint, err := tok.imageEndpoint(q.Region)
	if err != nil {
		s.suspectEndpoint(tok)
		return nil, err
	}

	images, err := listImages(ctx, s.service(endpoint, tok.id), q, c.limits)
	switch {
	case gophercloud.ResponseCodeIs(err, http.StatusUnauthorized):
		s.forget(tok)
		return nil, errTokenRefused
	case err != nil:
		s.suspectEndpoint(tok)
		return nil, explain("listing images at "+endpoint.Host, err)
	}
	return images, nil
}

// session returns the query's session, and a function to call when done with it.
func (c *Client) session(q Query) (*session, func(), error) {
	key := sessionKey{q.AuthURL, q.Credentials, q.CABundle}
	c.mu.Lock()
	defer c.mu.Unlock()

	l := c.sessions[key]
	if l == nil {
		s, err := newSession(q, c.limits, c.now)
		if err != nil {
			return nil, nil, err
		}
		s.account = c.account(accountKeyOf(s.identity, q.Credentials))
		l = &cachedSession{session: s}
		l.expiry = time.AfterFunc(c.limits.sessionIdle, func() { c.expire(key, l) })
		c.sessions[key] = l
	}
	l.users++
	return l.session, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		l.users--
		l.expiry.Reset(c.limits.sessionIdle)
	}, nil
}

// account needs the lock.
func (c *Client) account(key accountKey) *account {
	if c.accounts[key] == nil {
		c.accounts[key] = &account{refused: map[tokens.Scope]bool{}}
	}
	return c.accounts[key]
}

// expire lets go of a session, and with it of credentials that may have been rotated since.
func (c *Client) expire(key sessionKey, l *cachedSession) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.users == 0 && c.sessions[key] == l {
		delete(c.sessions, key)
	}
}
