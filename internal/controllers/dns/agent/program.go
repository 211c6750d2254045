package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// A job brings one zone in PowerDNS in line with its plan.
type job struct {
	server        *pdns.Client
	searchLimiter *rate.Limiter
	cluster       types.UID
	domain        string
	nameservers   []string
	plan          *records.Plan
	policy        records.Policy
	rejected      *rejections
	serials       *serialMemory
	now           time.Time

	// diff is nil until the zone has been read.
	diff *records.Diff
	progress
}

// progress is what became of a job's changes.
type progress struct {
	applied []records.RRset
	// refused says why PowerDNS does not hold a change. It is empty for a refusal from before a restart.
	refused map[records.Key]string
	// unsent are the changes that are left to a later pass, which is wanted after resumeIn.
	unsent   map[records.Key]bool
	resumeIn time.Duration
}

// program always reads first: only a fresh answer shows that the zone is still ours.
func (j *job) program(ctx context.Context) error {
	zone, err := j.server.Open(ctx, j.cluster, j.domain)
	if errors.Is(err, pdns.ErrNoZone) {
		zone, err = j.create(ctx)
	}
	if err != nil {
		return err
	}
	j.diff = j.plan.Diff(zone.RRsets, zone.Ledger(), j.policy)
	return j.send(ctx, zone, j.diff.Changes)
}

func (j *job) create(ctx context.Context) (*pdns.Zone, error) {
	log.FromContext(ctx).Info("Creating a zone in PowerDNS", "domain", j.domain)
	apex := records.Apex(j.domain, j.nameservers)
	if j.serials.known {
		for i := range apex {
			apex[i] = apex[i].AtLeast(j.serials.afterLoss(j.now))
		}
	}
	return j.server.Create(ctx, j.cluster, j.domain, apex)
}

// deleteRecords only takes out the records of the record sets that are being deleted.
func (j *job) deleteRecords(ctx context.Context) error {
	zone, err := j.server.Open(ctx, j.cluster, j.domain)
	if errors.Is(err, pdns.ErrNoZone) {
		return nil
	} else if err != nil {
		return err
	}
	j.diff = j.plan.Diff(zone.RRsets, zone.Ledger(), records.Policy{Zone: j.policy.Zone})
	others := func(c records.RRset) bool { return !j.plan.DeletesFrom(c.Key) }
	j.diff.Changes = slices.DeleteFunc(j.diff.Changes, others)
	return j.send(ctx, zone, j.diff.Changes)
}

// remove takes out all our records, and the zone too if we created it and it holds nothing of anybody else's.
func (j *job) remove(ctx context.Context) error {
	zone, err := j.server.Open(ctx, j.cluster, j.domain)
	if _, foreign := errors.AsType[*pdns.ForeignError](err); foreign || errors.Is(err, pdns.ErrNoZone) {
		return nil
	} else if err != nil {
		return err
	}
	j.diff = j.plan.Diff(zone.RRsets, zone.Ledger(), records.Policy{Zone: j.policy.Zone, Former: true})
	if len(j.diff.Undeclared) == 0 {
		if disposable, err := j.server.Disposable(ctx, zone); err != nil {
			return err
		} else if disposable {
			log.FromContext(ctx).Info("Deleting a zone from PowerDNS", "domain", j.domain)
			return j.server.Delete(ctx, zone)
		}
	}
	log.FromContext(ctx).Info("Leaving a zone in PowerDNS, since not all of it is Settle's", "domain", j.domain)
	if err := j.send(ctx, zone, j.diff.Changes); err != nil {
		return err
	}
	return j.undeleted()
}

// pruned returns the records that have been deleted because of spec.prune.
func (j *job) pruned() (lines []string) {
	for _, rrset := range j.diff.Pruned {
		if _, refused := j.refused[rrset.Key]; !refused && !j.unsent[rrset.Key] {
			lines = append(lines, rrset.Lines()...)
		}
	}
	return lines
}
