package pdns

import (
	"context"
	"strings"

	"k8s.io/utils/ptr"
)

// zoneID is a domain as the API's paths have it, in which a slash must not end the segment.
func zoneID(domain string) string { return strings.ReplaceAll(domain, "/", "=2F") }

// Inspect reads a zone of any account and cluster, and writes nothing. It returns [ErrNoZone] as [Client.Open] does.
func (c *Client) Inspect(ctx context.Context, domain string) (_ *Zone, inAccount bool, _ error) {
	found, err := c.get(ctx, domain)
	if err != nil {
		return nil, false, err
	}
	zone, err := c.readMetadata(ctx, domain)
	if err != nil {
		return nil, false, err
	}
	zone.RRsets = decode(found.RRsets)
	return zone, ptr.Deref(found.Account, "") == c.account, nil
}
