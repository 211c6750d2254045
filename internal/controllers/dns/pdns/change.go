package pdns

import (
	"context"
	"net/http"

	"github.com/joeig/go-powerdns/v3"

	"github.com/settle/settle/internal/controllers/dns/records"
)

// maxBatch keeps a request under PowerDNS's webserver-max-bodysize, which is 2 MiB by default.
const maxBatch = 1800 << 10

// A RejectedChange is a change that PowerDNS will not make.
type RejectedChange struct {
	Change  records.RRset
	Message string
}

// Change sends changes, which are sorted by name, in one request if they fit.
// PowerDNS applies all of a request or none, so after a refusal the batch is
// halved until the culprits are found and all the rest is applied.
func (c *Client) Change(ctx context.Context, domain string, changes []records.RRset) ([]RejectedChange, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	if len(changes) == 1 || sizeOf(changes) <= maxBatch {
		err := c.api.Records.Patch(ctx, zoneID(domain), &powerdns.RRsets{Sets: encode(changes)})
		switch code := statusOf(err); {
		case err == nil:
			return nil, nil
		case code != http.StatusUnprocessableEntity && code != http.StatusBadRequest && code != http.StatusRequestEntityTooLarge:
			return nil, failure("changing the zone in PowerDNS", err)
		case len(changes) == 1:
			return []RejectedChange{{changes[0], failure("PowerDNS refused the record", err).Error()}}, nil
		}
	}
	cut := middle(changes)
	refused, err := c.Change(ctx, domain, changes[:cut])
	if err != nil {
		return refused, err
	}
	more, err := c.Change(ctx, domain, changes[cut:])
	return append(refused, more...), err
}

// middle cuts between two names if it can, so that a name changes its type without a gap.
func middle(changes []records.RRset) int {
	half := len(changes) / 2
	for distance := range half + 1 {
		for _, cut := range []int{half - distance, half + distance} {
			if cut > 0 && cut < len(changes) && changes[cut-1].Name != changes[cut].Name {
				return cut
			}
		}
	}
	return half
}

// sizeOf is an upper bound on the size of changes as JSON.
func sizeOf(changes []records.RRset) int {
	const perRRset, perValue, perEscape = 80, 32, 5
	size := 0
	for _, change := range changes {
		size += perRRset + len(change.Name)
		for _, value := range change.Values {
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
