package pdns

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/joeig/go-powerdns/v3"

	"github.com/settle/settle/internal/controllers/dns/records"
)

// maxBatch keeps a request under PowerDNS's webserver-max-bodysize, which is 2 MiB by default.
const maxBatch = 1800 << 10

// A Budget bounds what [Client.Change] sends, and carries its state from one call to the next.
type Budget struct {
	// Requests is how many changes may still be tried.
	Requests int
	// Names is the most names in the next request, or 0 for all.
	Names int
}

// A RejectedChange is a change that PowerDNS will not make.
type RejectedChange struct {
	Change  records.RRset
	Message string
}

// A Result says what became of some changes.
type Result struct {
	Applied  []records.RRset
	Rejected []RejectedChange
	// Unsent are those that the budget did not reach, or that were refused only together with others.
	Unsent []records.RRset
}

// Change sends changes in their order, in one request if they fit. Those of one name must be adjacent.
//
// PowerDNS applies all of a request or none. So a refusal halves the number of names in the
// next request, and a success doubles it. One bad change among many is then found in a few
// requests, and many bad ones cost one each. A name's changes are parted only if they are
// refused on their own, so that a name changes its type without a gap.
func (c *Client) Change(ctx context.Context, domain string, changes []records.RRset, budget *Budget) (Result, error) {
	if len(changes) == 0 || budget.Requests <= 0 {
		return Result{Unsent: changes}, nil
	}
	dialect, err := c.dialectFor(ctx, changes)
	if err != nil {
		return Result{Unsent: changes}, err
	}
	var result Result
	queue := byName(result.withoutUnsafe(dialect, changes))
	for len(queue) > 0 && budget.Requests > 0 && err == nil {
		budget.Requests--
		n := nextBatch(dialect, queue, budget.Names)
		batch := slices.Concat(queue[:n]...)
		switch failed := c.api.Records.Patch(ctx, zoneID(domain), &powerdns.RRsets{Sets: encode(dialect, batch)}); {
		case failed == nil:
			result.Applied, queue = append(result.Applied, batch...), queue[n:]
			budget.Names = min(2*budget.Names, len(changes))
		case !isRefusal(failed):
			err = failure("changing the zone in PowerDNS", failed)
		case n > 1:
			budget.Names = n / 2
		case len(batch) > 1:
			queue, budget.Names = slices.Concat(slices.Collect(slices.Chunk(batch, 1)), queue[1:]), 1
		default:
			message := failure("PowerDNS refused the record"+dialect.explain(batch[0]), failed).Error()
			result.Rejected, queue = append(result.Rejected, RejectedChange{batch[0], message}), queue[1:]
		}
	}
	result.Unsent = slices.Concat(queue...)
	return result, err
}

// withoutUnsafe rejects the changes that must not reach the server, and returns the others.
func (r *Result) withoutUnsafe(dialect Dialect, changes []records.RRset) []records.RRset {
	return slices.DeleteFunc(slices.Clone(changes), func(change records.RRset) bool {
		err := dialect.check(change)
		if err != nil {
			r.Rejected = append(r.Rejected, RejectedChange{change, err.Error()})
		}
		return err != nil
	})
}

func isRefusal(err error) bool {
	code := statusOf(err)
	return code == http.StatusUnprocessableEntity || code == http.StatusBadRequest ||
		code == http.StatusRequestEntityTooLarge
}

func byName(changes []records.RRset) (groups [][]records.RRset) {
	for start, end := 0, 1; end <= len(changes); end++ {
		if end == len(changes) || changes[end].Name != changes[start].Name {
			groups, start = append(groups, changes[start:end]), end
		}
	}
	return groups
}

// nextBatch returns how many groups go into a request. It is at least one.
func nextBatch(dialect Dialect, queue [][]records.RRset, most int) int {
	size := 0
	for n, group := range queue {
		size += sizeOf(dialect, group)
		if n > 0 && (n == most || size > maxBatch) {
			return n
		}
	}
	return len(queue)
}

// RaiseSerials has PowerDNS raise the zone's serial with every change, unless it does so already. A zone
// from pdnsutil has no rule for that, and some rules can leave a serial as it is, or lower it.
func (c *Client) RaiseSerials(ctx context.Context, zone *Zone) error {
	if zone.raisesSerial {
		return nil
	}
	rule := &powerdns.Zone{SOAEditAPI: new(defaultSerialRule)}
	if err := c.api.Zones.Change(ctx, zoneID(zone.Domain), rule); err != nil {
		return failure(fmt.Sprintf("setting the zone's %s in PowerDNS", powerdns.MetadataSOAEditAPI), err)
	}
	zone.raisesSerial = true
	return nil
}

const defaultSerialRule = "DEFAULT"

var risingSerialRules = []string{defaultSerialRule, "INCREASE", "SOA-EDIT-INCREASE"}

// sizeOf is an upper bound on the size of changes as JSON.
func sizeOf(dialect Dialect, changes []records.RRset) int {
	const perRRset, perValue, perEscape = 80, 32, 5
	size := 0
	for _, change := range changes {
		size += perRRset + len(change.Name)
		for _, value := range dialect.Spell(change).Values {
			size += perValue + len(value)
			for _, c := range []byte(value) {
				switch c {
				case '"', '\\', '<', '>', '&':
					size += perEscape
				}
			}
		}
	}
	return size
}
