package oci

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/settle/settle/internal/remote/httpx"
	"github.com/settle/settle/internal/remote/oci"
)

// listing is one reading of the tag list. Queries that differ only in the tags that they want take turns to make one,
// and each uses it once, so that together they cost what one costs.
type listing struct {
	names []string
	at    time.Time
	// scan is the number of the scan that made the listing, and ended is when that scan returned, by the real clock.
	scan  uint64
	ended time.Time
	// spare is how many more tags may be rechecked before they are due.
	spare int
}

// lastScan is a query's latest scan.
type lastScan struct {
	at time.Time
	// listing is the scan number of the listing that it used.
	listing uint64
}

// Scan returns every tag of the repository but the referrers, sorted by name. Of the manifests that the query wants, it
// fetches those that it has not seen, and rechecks a few of the others. What it has in its cache does not change which
// tags come back unread. After an error it keeps what it got, and the next call goes on from there.
func (s *Scanner) Scan(ctx context.Context, q Query) ([]Tag, error) {
	called := time.Now()
	admits, err := q.matcher()
	if err != nil {
		return nil, err
	}
	ses, err := s.acquire(q.Repository)
	if err != nil {
		return nil, err
	}
	defer s.release(ses)
	if err := ses.lock(ctx, q.Repository); err != nil {
		return nil, err
	}
	defer ses.unlock()

	now := s.opts.Now()
	if ses.tags == nil {
		ses.tags = loadTags(s.cache, q.Repository, now)
	}
	store := ses.tags
	defer store.save(s.cache, q.Repository, now, s.opts.RecheckWithin/24)
	store.scans++
	forgetAfter := max(3*s.opts.PollInterval, 10*time.Minute)
	forced := store.force(q.Recheck, now, forgetAfter)

	if forced || !ses.canShare(q, called, now, s.opts.PollInterval) {
		if err := ses.list(ctx, now); err != nil {
			return nil, err
		}
		store.setListed(ses.listing.names, now, forgetAfter)
		defer func() { ses.listing.ended = time.Now() }()
	}
	l := ses.listing
	ses.lastScans[q] = lastScan{now, l.scan}
	maps.DeleteFunc(ses.lastScans, func(_ Query, v lastScan) bool { return now.Sub(v.at) > forgetAfter })

	tags, err := s.readWanted(ctx, ses, q, admits)
	if err != nil {
		return nil, err
	}
	due := schedule{now: now, within: s.opts.RecheckWithin, interval: s.opts.PollInterval}
	rechecks := due.pick(store.known(tags), l.spare, l.scan)
	l.spare -= len(rechecks)
	if err := s.recheck(ctx, ses, q.Repository, rechecks); err != nil {
		return nil, err
	}
	return s.readWanted(ctx, ses, q, admits) // what a recheck has found may change what is wanted
}

// TagNames returns the repository's tag list as it is, sorted. It reads no manifest.
func (s *Scanner) TagNames(ctx context.Context, repo Repository) ([]string, error) {
	ses, err := s.acquire(repo)
	if err != nil {
		return nil, err
	}
	defer s.release(ses)
	return ses.client.Tags(ctx)
}

// canShare reports whether q may use the latest listing in place of its own: either q was waiting while the
// listing's scan ran, or it is being polled and another query has listed since its last turn. A query that comes
// back early is taking a second look, for which a listing made right after its first is no use.
func (ses *session) canShare(q Query, called, now time.Time, interval time.Duration) bool {
	l := ses.listing
	last, polled := ses.lastScans[q]
	switch {
	case l == nil || last.listing == l.scan:
		return false
	case called.Before(l.ended):
		return true
	default:
		independent := now.Sub(last.at) >= interval/2 || l.at.Sub(last.at) >= confirmAfter
		return polled && independent && now.Sub(l.at) < interval
	}
}

func (ses *session) list(ctx context.Context, now time.Time) error {
	ses.listing = nil // so that a failure is seen by every query
	before := ses.client.Requests()
	names, err := ses.client.Tags(ctx)
	if err != nil {
		return err
	}
	cost := int(ses.client.Requests() - before)
	names = slices.DeleteFunc(names, isReferrer)
	ses.listing = &listing{names: names, at: now, scan: ses.tags.scans, spare: min(maxSpareRechecks, idleRequests-cost)}
	return nil
}

// readWanted describes the listed tags. It reads those that q wants, from the store where it can.
func (s *Scanner) readWanted(ctx context.Context, ses *session, q Query, admits func(string) bool) ([]Tag, error) {
	l := ses.listing
	tags, unread := make([]Tag, len(l.names)), map[string]*Tag{}
	for i, name := range l.names {
		switch {
		case !admits(name):
			tags[i] = Tag{Name: name, Excluded: true}
		case !oci.ValidTag(name):
			tags[i] = Tag{Name: name, Unreadable: UnreadableName}
		default:
			tags[i], unread[name] = Tag{Name: name, Unread: true}, &tags[i]
		}
	}
	for len(unread) > 0 {
		next := l.names
		if q.Selector != nil {
			next = q.Selector.Next(tags)
		}
		next = slices.DeleteFunc(slices.Clone(next), func(name string) bool { return unread[name] == nil })
		if len(next) == 0 {
			break
		}
		stale := ses.tags.stale(next, l.scan)
		progress := newProgress(len(stale), func(done, total int) { s.opts.Progress(q.String(), done, total) })
		if err := s.fetch(ctx, ses, q.Repository, stale, progress); err != nil {
			return nil, err
		}
		for _, name := range next {
			*unread[name] = ses.tags.records[name].tag()
		}
		maps.DeleteFunc(unread, func(_ string, tag *Tag) bool { return !tag.Unread })
	}
	return tags, nil
}

// recheck checks known tags. If several were doubtful and none is any more, a fault has ended or a policy was lifted,
// so the other doubtful tags need not wait for their turn.
func (s *Scanner) recheck(ctx context.Context, ses *session, repo Repository, names []string) error {
	doubted := func(name string) bool { return ses.tags.records[name].doubted() }
	sample := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !doubted(name) })
	if err := s.fetch(ctx, ses, repo, names, func() {}); err != nil {
		return err
	}
	if len(sample) > 1 && !slices.ContainsFunc(sample, doubted) {
		ses.tags.forceWhere((*record).doubted)
	}
	return nil
}

// fetch brings the named tags up to date in the store.
func (s *Scanner) fetch(ctx context.Context, ses *session, repo Repository, names []string, progress func()) error {
	answers := make([]*record, len(names))
	err := inOrder(ctx, len(names), s.workers(repo), func(i int) (err error) {
		answers[i], err = read(ctx, ses.client, names[i], ses.tags.records[names[i]])
		if err == nil {
			progress()
		}
		return err
	})
	answers = slices.DeleteFunc(answers, func(r *record) bool { return r == nil })
	// While no manifest is found the fault is probably the registry's. Believing it would take a few tags away in
	// each poll, and never enough at once for the source to be held.
	missingGrace := s.opts.RecheckWithin
	if slices.ContainsFunc(answers, func(r *record) bool { return !r.Doubtful }) {
		missingGrace = s.opts.PollInterval
	}
	ses.tags.put(answers, s.opts.Now(), missingGrace)
	if err != nil && ctx.Err() != nil { // which tag was under way is chance
		return fmt.Errorf("reading the manifests of %s: %w", repo, httpx.Interrupted(ctx))
	}
	return err
}
