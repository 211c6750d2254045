// Package oci reads what a cloud profile needs from OCI registries: the images of a repository, their push times in
// Keppel, and the Kubernetes versions of an OCM component.
//
// It is made to be polled. A result is whole or it is an error, equal states give deeply equal results, an error reads
// the same on every try, and a poll that finds nothing new costs a few requests.
package oci

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/settle/settle/internal/remote/httpx"
	"github.com/settle/settle/internal/remote/oci"
)

// Repository says where a repository is and how to get in. It is comparable, and prints without its credentials.
type Repository = oci.Repository

// Options tune a Scanner. The zero value is ready for use.
type Options struct {
	// CacheDir keeps what was read across restarts, in a subfolder. Empty means in memory only.
	CacheDir string
	// RecheckWithin is the longest that a moved tag goes unnoticed. The default is 24 hours.
	RecheckWithin time.Duration
	// PollInterval is how often the caller repeats a scan, give or take a fifth. The default is 5 minutes.
	PollInterval time.Duration
	// Parallel is how many manifests of one repository are fetched at once. The default is all that a host gets, 64.
	Parallel int
	// Timeout and RetryDelay apply to each request; see [oci.Options].
	Timeout, RetryDelay time.Duration
	// Now is the clock. The default is time.Now.
	Now func() time.Time
	// Progress is told about the manifests that a scan has to fetch, from done = 0 on. Routine rechecks do not count.
	// The calls for one repository do not overlap.
	Progress func(repository string, done, total int)
	// Log is told of trouble with the cache folder, which never fails a scan.
	Log logr.Logger
}

// Scanner reads registries and remembers what it read. It is safe for concurrent use; share one.
type Scanner struct {
	opts  Options
	cache *cacheDir

	mu       sync.Mutex
	sessions map[Repository]*session
	// busy counts the sessions in use, by registry.
	busy      map[string]int
	idleTimer *time.Timer
}

// session is one way into a repository. Credentials are part of its key, so each has to list the tags for itself.
type session struct {
	registry string
	client   *oci.Client
	*contents
	// listing and lastScans are guarded by the lock of contents.
	listing   *listing
	lastScans map[Query]lastScan

	// users and lastUsed are guarded by Scanner.mu.
	users    int
	lastUsed time.Time
}

// contents is what is known of a repository. All of its sessions share it.
type contents struct {
	// semaphore is a lock that a context can give up on.
	semaphore chan struct{}
	tags      *tagStore
	component *component
}

// NewScanner returns a Scanner. It touches neither the network nor the disk.
func NewScanner(opts Options) *Scanner {
	opts.RecheckWithin = cmp.Or(max(opts.RecheckWithin, 0), 24*time.Hour)
	opts.PollInterval = cmp.Or(max(opts.PollInterval, 0), 5*time.Minute)
	opts.Parallel = cmp.Or(max(opts.Parallel, 0), httpx.MaxPerHost)
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Progress == nil {
		opts.Progress = func(string, int, int) {}
	}
	return &Scanner{
		opts: opts, cache: &cacheDir{root: opts.CacheDir, log: opts.Log},
		sessions: map[Repository]*session{}, busy: map[string]int{},
	}
}

// Close releases the memory that is not in use now, which otherwise happens after two idle hours.
func (s *Scanner) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idleTimer != nil {
		s.idleTimer.Stop()
	}
	s.dropIdle(0)
}

// acquire returns the session for repo, which stays until it is released.
func (s *Scanner) acquire(repo Repository) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ses := s.sessions[repo]
	if ses == nil {
		client, err := oci.New(repo, oci.Options{Timeout: s.opts.Timeout, RetryDelay: s.opts.RetryDelay})
		if err != nil {
			return nil, err
		}
		ses = &session{registry: repo.Registry, client: client, contents: s.contentsOf(repo), lastScans: map[Query]lastScan{}}
		s.sessions[repo] = ses
	}
	if ses.users == 0 {
		s.busy[ses.registry]++
	}
	ses.users++
	return ses, nil
}

func (s *Scanner) contentsOf(repo Repository) *contents {
	for other, ses := range s.sessions {
		if other.Name == repo.Name && location(other) == location(repo) {
			return ses.contents
		}
	}
	return &contents{semaphore: make(chan struct{}, 1)}
}

func (s *Scanner) release(ses *session) {
	// This is longer than any Retry-After, so that a throttled first sync keeps its progress.
	idle := max(2*time.Hour, 3*s.opts.PollInterval)
	s.mu.Lock()
	defer s.mu.Unlock()
	ses.users--
	if ses.users == 0 {
		s.busy[ses.registry]--
	}
	if s.busy[ses.registry] == 0 {
		delete(s.busy, ses.registry)
	}
	ses.lastUsed = s.opts.Now()
	s.dropIdle(idle)
	if s.idleTimer == nil {
		s.idleTimer = time.AfterFunc(idle, s.Close) // for when all scans have stopped
	}
	s.idleTimer.Reset(idle)
}

// dropIdle drops the sessions that have been idle for this long. Contents go with their last session.
func (s *Scanner) dropIdle(idle time.Duration) {
	now := s.opts.Now()
	for repo, ses := range s.sessions {
		if ses.users == 0 && max(now.Sub(ses.lastUsed), 0) >= idle {
			delete(s.sessions, repo)
		}
	}
}

func (c *contents) lock(ctx context.Context, repo Repository) error {
	select {
	case c.semaphore <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for another scan of %s: %w", repo, httpx.Interrupted(ctx))
	}
}

func (c *contents) unlock() { <-c.semaphore }

// location identifies a repository whatever the credentials. What came over plain HTTP is kept apart.
func location(repo Repository) string {
	scheme := "https://"
	if repo.PlainHTTP {
		scheme = "http://"
	}
	return scheme + strings.ToLower(repo.Registry) + "/" + repo.Name
}
