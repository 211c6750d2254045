package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// send applies changes. A record is in the ledger before it is written, and until it is gone.
func (j *job) send(ctx context.Context, zone *pdns.Zone, changes []records.RRset) error {
	j.progress = progress{refused: map[records.Key]string{}, unsent: map[records.Key]bool{}}
	stored := zone.Ledger()
	changes, err := j.withoutAltered(ctx, changes, stored)
	if err != nil {
		return err
	}
	t := j.rejected.sort(changes, stored, j.now)
	soa := records.SOAOf(zone.RRsets)
	j.logLosses(ctx, t.fresh)
	t.fresh = j.withSerial(t.fresh, soa, len(changes) > len(j.rejected.knownBad))
	j.noteRejections(changes)
	if err := j.server.SaveLedger(ctx, zone, j.diff.Ledger); err != nil {
		return err
	}

	err = j.change(ctx, zone, t)
	j.noteRejections(changes)
	if err == nil {
		err = j.withdrawStranded(ctx)
	}
	if err == nil && len(j.applied) > 0 {
		log.FromContext(ctx).Info("Changed a zone in PowerDNS", "domain", j.domain, "rrsets", len(j.applied))
		soa, err = j.readBack(ctx)
	}
	if err != nil {
		return err
	}
	if serial, ok := soa.Serial(); ok {
		j.serials.observe(serial, j.onlyAdded(), j.now)
	}
	return j.server.SaveLedger(ctx, zone, j.diff.LedgerAfter(j.applied))
}

// logLosses names what is about to go, so that a crash cannot lose the only account of it.
func (j *job) logLosses(ctx context.Context, changes []records.RRset) {
	changing := make(map[records.Key]bool, len(changes))
	for _, change := range changes {
		changing[change.Key] = true
	}
	logEach := func(message string, rrsets []records.RRset) {
		for _, rrset := range rrsets {
			if !changing[rrset.Key] {
				continue
			}
			for _, line := range rrset.Lines() {
				log.FromContext(ctx).Info(message, "domain", j.domain, "record", line)
			}
		}
	}
	logEach("Pruning an undeclared record", j.diff.Pruned)
	logEach("Replacing a value that somebody else gave a declared record", j.diff.Overwritten)
}

// withSerial raises the serial where that is needed. It puts the SOA first: that holds
// the serial as it was read, and in a later request it would undo the rise of the earlier ones.
func (j *job) withSerial(changes []records.RRset, served records.RRset, changing bool) []records.RRset {
	soa := records.SOAOf(changes)
	if serial, ok := served.Serial(); ok {
		if least, raise := j.serials.needed(serial, changing, j.now); raise {
			if soa.Values == nil {
				soa = served
			}
			soa = soa.AtLeast(least)
		}
	}
	if soa.Values == nil {
		return changes
	}
	others := slices.DeleteFunc(changes, func(c records.RRset) bool { return c.Key == soa.Key })
	return slices.Insert(others, 0, soa)
}

// change sends the fresh changes, and then as many of the others as the search's rate limit allows.
func (j *job) change(ctx context.Context, zone *pdns.Zone, t changeQueues) error {
	if len(t.fresh)+len(t.untested)+len(t.due) == 0 {
		return nil
	}
	if err := j.server.RaiseSerials(ctx, zone); err != nil {
		return err
	}
	budget := &pdns.Budget{Requests: requestsPerPass}
	left, err := j.try(ctx, t.fresh, budget)
	if left > 0 {
		j.rejected.names = budget.Names
	}
	waiting := len(t.untested) + len(t.due)
	if err == nil && waiting > 0 && budget.Requests > 0 && j.rejected.startSearch(j.now) {
		budget.Names = j.rejected.names
		waiting, err = j.try(ctx, t.untested, budget)
		j.rejected.names, budget.Names = budget.Names, 1
		if err == nil {
			var due int
			due, err = j.try(ctx, t.due, budget)
			waiting += due
		}
	} else {
		j.markUnsent(t.untested)
	}
	if err == nil && left+waiting > 0 {
		j.resumeIn = j.rejected.reserveSearch(j.searchLimiter, j.now)
	}
	return err
}

// try sends changes, notes what became of each, and returns how many are left.
func (j *job) try(ctx context.Context, changes []records.RRset, budget *pdns.Budget) (left int, _ error) {
	result, err := j.server.Change(ctx, j.domain, changes, budget)
	j.applied = append(j.applied, result.Applied...)
	for _, change := range result.Applied {
		if len(j.rejected.knownBad) > 0 {
			delete(j.rejected.knownBad, records.RejectionMark(change))
		}
	}
	for _, r := range result.Rejected {
		bad := rejection{message: r.Message, retryAt: j.now.Add(retryRejected)}
		if !j.plan.Wants(r.Change.Key) {
			bad.retryAt = time.Time{} // a finalizer may be waiting for it
		}
		j.rejected.knownBad[records.RejectionMark(r.Change)] = bad
	}
	if err == nil { // an outage says nothing about the changes
		j.markUnsent(result.Unsent)
	}
	return len(result.Unsent), err
}

func (j *job) markUnsent(changes []records.RRset) {
	for _, change := range changes {
		mark := records.RejectionMark(change)
		if _, judged := j.rejected.knownBad[mark]; !judged {
			j.rejected.untested[mark], j.unsent[change.Key] = true, true
		}
	}
}

// noteRejections enters the refused changes into the job's progress, and into the ledger, where a restart finds them.
func (j *job) noteRejections(changes []records.RRset) {
	if len(j.rejected.knownBad)+len(j.refused) == 0 {
		return
	}
	for _, change := range changes {
		mark := records.RejectionMark(change)
		bad, refused := j.rejected.knownBad[mark]
		if !refused {
			delete(j.refused, change.Key)
			delete(j.diff.Ledger, mark)
			continue
		}
		j.refused[change.Key] = bad.message
		if j.plan.Wants(change.Key) {
			j.diff.Ledger[mark] = j.policy.Zone
		}
	}
}

// withdrawStranded takes out the values of a deleted record set whose successor's were refused.
func (j *job) withdrawStranded(ctx context.Context) error {
	var stranded []records.RRset
	for key := range j.refused {
		if !j.plan.Wants(key) || !j.plan.DeletesFrom(key) {
			continue
		}
		if change, ours := j.diff.Withdrawal(key); ours {
			stranded = append(stranded, change)
		}
	}
	slices.SortFunc(stranded, func(a, b records.RRset) int { return cmp.Compare(a.Name, b.Name) })
	result, err := j.server.Change(ctx, j.domain, stranded, &pdns.Budget{Requests: 1})
	j.applied = append(j.applied, result.Applied...)
	switch {
	case err == nil && len(result.Rejected) > 0:
		return errors.New(result.Rejected[0].Message)
	case err == nil && len(result.Unsent) > 0:
		return errors.New("PowerDNS refused to take out the values of a deleted record set")
	}
	return err
}

func (j *job) onlyAdded() bool {
	replaces := func(c records.RRset) bool { return c.Type == v1alpha1.TypeSOA || len(j.diff.Served(c.Key).Values) > 0 }
	return len(j.applied) > 0 && !slices.ContainsFunc(j.applied, replaces)
}

// undeleted returns an error while PowerDNS holds values that should have gone. No record set would report those.
func (j *job) undeleted() error {
	byName := func(a, b records.Key) int { return cmp.Compare(a.String(), b.String()) }
	for _, key := range slices.SortedFunc(maps.Keys(j.refused), byName) {
		if !j.plan.Wants(key) {
			return fmt.Errorf("deleting %s: %s", key, j.refused[key])
		}
	}
	for key := range j.unsent {
		if !j.plan.Wants(key) || j.plan.DeletesFrom(key) {
			return errInParts
		}
	}
	return nil
}

var errInParts = errors.New("the changes are being sent in parts, since PowerDNS did not take them all at once")
