package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
)

// family is what equivalent children share, in whatever namespace they are.
func family(t *target) string { return t.resource.String() + "/" + t.family }

// provokeDuplicates looks for equivalent children that come too far apart for the analyzer, which counts within
// one episode. If some have come one after another since the start, it waits to see whether they still do.
func (r *run) provokeDuplicates(ctx context.Context) (string, error) {
	children := r.rec.childList()
	if len(children) == 0 {
		return "", noChildren
	}
	detail := fmt.Sprintf("counted equivalent children among %d of the operator's objects", len(children))
	if slices.ContainsFunc(r.rec.findings(), func(f diagnose.Finding) bool {
		return f.Cause == diagnose.Children && f.Severity == diagnose.Error
	}) {
		return detail, nil
	}
	r.begin(diagnose.Input)
	start := time.Now()
	for _, members := range split(children, len(children), family) {
		deadline := r.creationTimes(members).NextBy(r.Patience)
		if deadline.Before(start) {
			continue
		}
		newcomers := func() []write {
			return where(r.snapshot().writes, func(w write) bool {
				return w.outcome == diagnose.Created && w.resource == members[0].resource && w.name == members[0].family
			})
		}
		limit := min(time.Until(deadline), r.Patience-r.since(start))
		more, err := r.until(ctx, limit, func() bool { return len(newcomers()) > 0 })
		if err != nil {
			return "", err
		}
		if !more {
			continue
		}
		// They come by themselves, so one that falls into a later provocation is not that one's doing.
		r.addIdleWrites(newcomers())
		// One that rotates its children deletes the oldest next.
		if _, err := r.quietFor(ctx, r.window(quietWindow), busyTimeout/2); err != nil {
			return "", err
		}
		if len(r.membersLike(members[0])) > len(members) {
			return detail, r.judgeDuplicates(ctx, members[0])
		}
	}
	return detail, nil
}

func (r *run) membersLike(member *target) []*target {
	return where(r.rec.childList(), func(t *target) bool { return family(t) == family(member) })
}

func (r *run) creationTimes(targets []*target) diagnose.CreationTimes {
	var times diagnose.CreationTimes
	for _, t := range targets {
		if stored := r.rec.stored(t.key); stored != nil {
			times = append(times, stored.GetCreationTimestamp().Time)
		}
	}
	return times
}

// judgeDuplicates restarts the operator for as long as each restart brings another child.
func (r *run) judgeDuplicates(ctx context.Context, member *target) error {
	start, creationTimes := time.Now(), r.creationTimes(r.membersLike(member))
	count, restarts := len(creationTimes), 0
	for ; restarts < diagnose.Confirmations; restarts++ {
		if _, err := r.restart(ctx, diagnose.Input); err != nil {
			return err
		}
		before := count
		count = len(r.membersLike(member))
		if count <= before {
			break
		}
	}
	if count < len(creationTimes) {
		return nil // it keeps a history, and prunes it
	}
	severity, evidence := creationTimes.Judge(restarts, time.Since(start))
	r.record(diagnose.Finding{
		Cause: diagnose.Children, Severity: severity, Object: member.ref, Paths: []string{".metadata.name"},
		Writers: []string{member.creator}, Count: count, Evidence: evidence,
	})
	return nil
}
