package pdns

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/joeig/go-powerdns/v3"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// errVanished is not [ErrNoZone], which needs the API's own word.
var errVanished = errors.New("reading the zone's metadata from PowerDNS: 404 Not Found")

// provisionalAccount is what a zone is created in. PowerDNS takes no metadata with a
// creation, so until that is written the account shows who created the zone.
func (c *Client) provisionalAccount(cluster types.UID) string {
	return fmt.Sprintf("settle-new-%.12x", sha256.Sum256([]byte(c.account+" "+string(cluster))))
}

func (c *Client) setAccount(ctx context.Context, domain string) error {
	if err := c.api.Zones.Change(ctx, zoneID(domain), &powerdns.Zone{Account: &c.account}); err != nil {
		return failure("setting the zone's account in PowerDNS", err)
	}
	return nil
}

// DomainsByCluster sorts the zones in our account by the cluster that serves them, which is "" if none
// has yet. Those that self has begun to create count as its own. It reads only those that wanted accepts.
func (c *Client) DomainsByCluster(
	ctx context.Context, self types.UID, wanted func(domain string) bool,
) (map[types.UID][]string, error) {
	zones, err := c.api.Zones.List(ctx)
	if err != nil {
		return nil, failure("listing the zones in PowerDNS", err)
	}
	served := map[types.UID][]string{}
	for _, listed := range zones {
		domain := strings.TrimSuffix(strings.ToLower(ptr.Deref(listed.Name, "")), ".")
		switch account := ptr.Deref(listed.Account, ""); {
		case !wanted(domain):
		case account == c.provisionalAccount(self):
			served[self] = append(served[self], domain)
		case account == c.account:
			zone, err := c.readMetadata(ctx, domain)
			if _, foreign := errors.AsType[*ForeignError](err); foreign || errors.Is(err, errVanished) {
				continue
			} else if err != nil {
				return nil, err
			}
			served[zone.owner.cluster] = append(served[zone.owner.cluster], domain)
		}
	}
	for _, domains := range served {
		slices.Sort(domains)
	}
	return served, nil
}

// HandOver has another cluster serve a zone of from's. It changes no record.
func (c *Client) HandOver(ctx context.Context, domain string, from, to types.UID) error {
	zone, err := c.Open(ctx, from, domain) // which finishes a creation that was cut short
	if err != nil {
		return err
	}
	return c.setOwner(ctx, domain, owner{cluster: to, created: zone.owner.created})
}
