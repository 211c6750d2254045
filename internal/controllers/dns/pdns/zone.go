package pdns

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/joeig/go-powerdns/v3"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// ErrNoZone means that PowerDNS does not have the zone.
var ErrNoZone = errors.New("PowerDNS has no such zone")

var errNotPowerDNS = errors.New("the answer is not from PowerDNS")

// A ForeignError means that PowerDNS has the zone, but not for our account and cluster.
type ForeignError struct{ message string }

func (e *ForeignError) Error() string { return e.message }

// A Zone is one that the cluster serves, as PowerDNS had it when it was opened.
type Zone struct {
	Domain string
	RRsets []records.RRset

	owner  owner
	ledger ledgerPages
	// customized is set if somebody has given the zone a comment or a setting.
	customized bool
	// raisesSerial is set if every change through the API raises the serial.
	raisesSerial bool
}

// Open reads a zone, or returns [ErrNoZone] or a [*ForeignError]. A zone of our
// account that no cluster serves yet becomes this cluster's.
func (c *Client) Open(ctx context.Context, cluster types.UID, domain string) (*Zone, error) {
	found, err := c.get(ctx, domain)
	if err != nil {
		return nil, err
	}
	return c.claim(ctx, cluster, domain, found)
}

func (c *Client) get(ctx context.Context, domain string) (*powerdns.Zone, error) {
	found, err := c.api.Zones.Get(ctx, zoneID(domain))
	if statusOf(err) == http.StatusNotFound {
		// A wrong URL, a proxy or a disabled API answers 404 too, and a finalizer must not go for that.
		if _, err := c.Dialect(ctx); err != nil {
			return nil, err
		}
		return nil, ErrNoZone
	}
	if err == nil && found.Name == nil {
		err = errNotPowerDNS
	}
	if err != nil {
		return nil, failure("reading the zone from PowerDNS", err)
	}
	return found, nil
}

// RRsets reads again what a zone holds.
func (c *Client) RRsets(ctx context.Context, domain string) ([]records.RRset, error) {
	found, err := c.get(ctx, domain)
	if err != nil {
		return nil, err
	}
	return decode(found.RRsets), nil
}

// Create makes a zone for the cluster.
func (c *Client) Create(ctx context.Context, cluster types.UID, domain string, apex []records.RRset) (*Zone, error) {
	dialect, err := c.dialectFor(ctx, apex)
	if err != nil {
		return nil, err
	}
	created, err := c.api.Zones.Add(ctx, &powerdns.Zone{
		Name: &domain, Kind: new(powerdns.NativeZoneKind), Account: new(c.provisionalAccount(cluster)),
		RRsets: encode(dialect, apex),
	})
	if err != nil {
		return nil, failure("creating the zone in PowerDNS", err)
	}
	return c.claim(ctx, cluster, domain, created)
}

// claim checks that a zone is the cluster's, and records that in it if nothing does yet.
func (c *Client) claim(ctx context.Context, cluster types.UID, domain string, found *powerdns.Zone) (*Zone, error) {
	account := ptr.Deref(found.Account, "")
	provisional := account == c.provisionalAccount(cluster)
	if account != c.account && !provisional {
		return nil, &ForeignError{fmt.Sprintf("PowerDNS has a zone %s that is not in the account %q, so it is left alone",
			domain, c.account)}
	}
	zone, err := c.readMetadata(ctx, domain)
	if err != nil {
		return nil, err
	}
	switch zone.owner.cluster {
	case cluster:
	case "":
		zone.owner = owner{cluster: cluster, created: provisional}
		if err := c.setOwner(ctx, domain, zone.owner); err != nil {
			return nil, err
		}
	default:
		return nil, &ForeignError{fmt.Sprintf("PowerDNS serves %s for another cluster, so it is left alone. "+
			"If this cluster replaces that one for good, run: settle dns handover --from %s", domain, zone.owner.cluster)}
	}
	if provisional {
		if err := c.setAccount(ctx, domain); err != nil {
			return nil, err
		}
	}
	zone.RRsets = decode(found.RRsets)
	zone.raisesSerial = slices.Contains(risingSerialRules, strings.ToUpper(ptr.Deref(found.SOAEditAPI, "")))
	zone.customized = zone.customized ||
		slices.ContainsFunc(found.RRsets, func(r powerdns.RRset) bool { return len(r.Comments) > 0 })
	return zone, nil
}

// Disposable reports whether Settle created the zone, and nobody has given it a
// DNSSEC key, a setting or a comment since. It does not look at the records.
func (c *Client) Disposable(ctx context.Context, zone *Zone) (bool, error) {
	if !zone.owner.created || zone.customized {
		return false, nil
	}
	keys, err := c.api.Cryptokeys.List(ctx, zoneID(zone.Domain))
	if err != nil {
		return false, failure("listing the zone's keys in PowerDNS", err)
	}
	return len(keys) == 0, nil
}

// Delete removes a zone with all that is in it.
func (c *Client) Delete(ctx context.Context, zone *Zone) error {
	if err := c.api.Zones.Delete(ctx, zoneID(zone.Domain)); err != nil {
		return failure("deleting the zone from PowerDNS", err)
	}
	return nil
}

func decode(found []powerdns.RRset) []records.RRset {
	rrsets := make([]records.RRset, 0, len(found))
	for _, in := range found {
		out := records.RRset{TTL: ptr.Deref(in.TTL, 0), Key: records.Key{
			Name: strings.ToLower(ptr.Deref(in.Name, "")), Type: v1alpha1.RecordType(ptr.Deref(in.Type, "")),
		}}
		for _, record := range in.Records {
			value := ptr.Deref(record.Content, "")
			if hasParams(out.Type) {
				value = editParams(value, numberParam)
			}
			out.Values = append(out.Values, value)
			if ptr.Deref(record.Disabled, false) {
				out.Disabled = append(out.Disabled, value)
			}
		}
		if len(out.Values) > 0 { // or else it holds only comments
			rrsets = append(rrsets, out)
		}
	}
	return rrsets
}

func encode(dialect Dialect, rrsets []records.RRset) []powerdns.RRset {
	encoded := make([]powerdns.RRset, len(rrsets))
	for i, r := range rrsets {
		r = dialect.Spell(r)
		out := powerdns.RRset{
			Name: &r.Name, Type: new(powerdns.RRType(r.Type)), ChangeType: new(powerdns.ChangeTypeDelete),
			Records: []powerdns.Record{},
		}
		if len(r.Values) > 0 {
			out.ChangeType, out.TTL = new(powerdns.ChangeTypeReplace), &r.TTL
		}
		for _, value := range r.Values {
			out.Records = append(out.Records, powerdns.Record{
				Content: &value, Disabled: new(slices.Contains(r.Disabled, value)),
			})
		}
		encoded[i] = out
	}
	return encoded
}
