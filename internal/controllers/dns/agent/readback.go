package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// readBack compares what PowerDNS has stored with what was applied, and returns the SOA. One difference
// may be somebody else's write, so that change is sent once more. A second difference is lasting.
func (j *job) readBack(ctx context.Context) (soa records.RRset, _ error) {
	first, soa, err := j.readStored(ctx, j.applied)
	if err != nil {
		return soa, err
	}
	serial, _ := soa.Serial()
	var again []records.RRset
	for _, change := range j.applied {
		if j.differs(change, first[change.Key]) {
			again = append(again, change.AtLeast(serial))
		}
	}
	if len(again) == 0 {
		return soa, nil
	}
	dialect, err := j.server.Dialect(ctx)
	if err != nil {
		return soa, err
	}
	resent, err := j.server.Change(ctx, j.domain, again, &pdns.Budget{Requests: requestsPerPass})
	if err != nil {
		return soa, err
	}
	if len(resent.Applied) < len(again) {
		return soa, errors.New("PowerDNS has stored something else, and refuses to take the change again")
	}
	second, soa, err := j.readStored(ctx, again)
	if err != nil {
		return soa, err
	}
	j.noteAltered(dialect, again, second)
	return soa, nil
}

// readStored returns what PowerDNS holds under the keys of some changes, and its SOA.
func (j *job) readStored(
	ctx context.Context, changes []records.RRset,
) (map[records.Key]records.RRset, records.RRset, error) {
	all, err := j.server.RRsets(ctx, j.domain)
	stored := make(map[records.Key]records.RRset, len(changes))
	for _, change := range changes {
		stored[change.Key] = records.RRset{Key: change.Key}
	}
	for _, rrset := range all {
		if _, asked := stored[rrset.Key]; asked {
			stored[rrset.Key] = rrset
		}
	}
	return stored, records.SOAOf(all), err
}

// differs reports whether a change has not taken. Under a name that we gave up, anybody may write anything else.
func (j *job) differs(change, stored records.RRset) bool {
	_, stranded := j.refused[change.Key]
	givenUp := stranded || !j.plan.Wants(change.Key)
	return !change.Equal(stored) && (!givenUp || j.diff.Served(change.Key).Equal(stored))
}

// noteAltered marks the lasting differences in the ledger. What was stored in place of our values is ours to delete.
func (j *job) noteAltered(dialect pdns.Dialect, resent []records.RRset, second map[records.Key]records.RRset) {
	altered := map[records.Key]bool{}
	for _, change := range resent {
		stored := second[change.Key]
		if !j.differs(change, stored) {
			continue
		}
		altered[change.Key], j.refused[change.Key] = true, alteredMessage(stored)
		j.diff.Ledger[alterationMark(dialect, change, stored)] = j.policy.Zone
		if j.plan.Wants(change.Key) {
			j.diff.Ledger.Add(j.policy.Zone, stored)
		}
	}
	j.applied = slices.DeleteFunc(j.applied, func(c records.RRset) bool { return altered[c.Key] })
}

// withoutAltered leaves out the changes that PowerDNS is known to store as something else.
func (j *job) withoutAltered(
	ctx context.Context, changes []records.RRset, ledger records.Ledger,
) ([]records.RRset, error) {
	if len(changes) == 0 || !ledger.HasAlterations() {
		return changes, nil
	}
	dialect, err := j.server.Dialect(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(changes), func(change records.RRset) bool {
		stored := j.diff.Served(change.Key)
		mark := alterationMark(dialect, change, stored)
		_, altered := ledger[mark]
		if altered {
			j.diff.Ledger[mark], j.refused[change.Key] = j.policy.Zone, alteredMessage(stored)
		}
		return altered
	}), nil
}

// alterationMark covers the server's version and our spelling, so that a fix on either side gets another try.
func alterationMark(dialect pdns.Dialect, change, stored records.RRset) records.Fingerprint {
	return records.AlterationMark(dialect.Version, dialect.Spell(change), stored)
}

func alteredMessage(stored records.RRset) string {
	const prefix = "PowerDNS accepted the change, but "
	if len(stored.Values) == 0 {
		return prefix + "stored nothing"
	}
	values := slices.Sorted(slices.Values(stored.WithoutSerial().Values))
	return fmt.Sprintf("%sholds something else: TTL %d, %.200s", prefix, stored.TTL, strings.Join(values, ", "))
}
