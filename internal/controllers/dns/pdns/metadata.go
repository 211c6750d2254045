package pdns

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/joeig/go-powerdns/v3"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/internal/controllers/dns/records"
)

// What Settle knows of a zone is in the zone's metadata. Unlike a comment, every back
// end stores that; unlike a record, it is not served; and a backup of PowerDNS holds
// it together with the records that it describes. Each value is a line of words.
const (
	format = "v1"
	// ownerKind has one value: the format, the cluster's UID, and "created" or "adopted".
	ownerKind = "X-SETTLE-OWNER"
	// ledgerKind is followed by a page's number. Each value is the format, a DNSZone's UID, and fingerprints.
	ledgerKind = "X-SETTLE-RECORDS-"
	// pageSize keeps each write small. PowerDNS 4.7 on LMDB never frees a value that was replaced.
	pageSize = 200
)

// An owner is the cluster that serves a zone.
type owner struct {
	cluster types.UID
	// created is false for a zone that was handed over.
	created bool
}

type ledgerPages map[int]records.Ledger

// readMetadata returns a zone without its RRsets.
func (c *Client) readMetadata(ctx context.Context, domain string) (*Zone, error) {
	all, err := c.api.Metadata.List(ctx, zoneID(domain))
	if statusOf(err) == http.StatusNotFound {
		return nil, errVanished
	} else if err != nil {
		return nil, failure("reading the zone's metadata from PowerDNS", err)
	}
	zone := &Zone{Domain: domain, ledger: ledgerPages{}}
	for _, m := range all {
		kind := string(ptr.Deref(m.Kind, ""))
		for _, value := range m.Metadata {
			if !zone.parse(kind, strings.Fields(value)) {
				return nil, &ForeignError{
					fmt.Sprintf("The zone %s has the metadata %.40s in a format that this version of Settle does not know, "+
						"so it is left alone", domain, kind),
				}
			}
		}
	}
	return zone, nil
}

// parse takes in one value, and reports false if it is ours and cannot be read.
func (z *Zone) parse(kind string, words []string) bool {
	number, isLedger := strings.CutPrefix(kind, ledgerKind)
	switch {
	case kind != ownerKind && !isLedger:
		z.customized = z.customized || kind != string(powerdns.MetadataSOAEditAPI) // which PowerDNS gives every new zone
		return true
	case len(words) < 3 || words[0] != format:
		return false
	case kind == ownerKind:
		z.owner = owner{cluster: types.UID(words[1]), created: words[2] == "created"}
		return true
	}
	page, err := strconv.Atoi(number)
	if z.ledger[page] == nil {
		z.ledger[page] = records.Ledger{}
	}
	for _, word := range words[2:] {
		z.ledger[page][records.Fingerprint(word)] = types.UID(words[1])
	}
	return err == nil
}

func (c *Client) setOwner(ctx context.Context, domain string, o owner) error {
	origin := "adopted"
	if o.created {
		origin = "created"
	}
	line := format + " " + string(o.cluster) + " " + origin
	if _, err := c.api.Metadata.Set(ctx, zoneID(domain), ownerKind, []string{line}); err != nil {
		return failure("recording the zone's cluster in PowerDNS", err)
	}
	return nil
}

// Ledger returns the proof of what the agent has written in the zone.
func (z *Zone) Ledger() records.Ledger {
	all := make(records.Ledger, len(z.ledger)*pageSize)
	for _, page := range z.ledger {
		maps.Copy(all, page)
	}
	return all
}

// SaveLedger writes the pages of the zone's ledger that differ.
func (c *Client) SaveLedger(ctx context.Context, zone *Zone, ledger records.Ledger) error {
	pages := zone.ledger.repaginate(ledger)
	for _, number := range slices.Sorted(maps.Keys(pages)) {
		var err error
		switch kind, page := powerdns.MetadataKind(ledgerKind+strconv.Itoa(number)), pages[number]; {
		case maps.Equal(page, zone.ledger[number]):
		case len(page) == 0:
			err = c.api.Metadata.Delete(ctx, zoneID(zone.Domain), kind)
		default:
			_, err = c.api.Metadata.Set(ctx, zoneID(zone.Domain), kind, linesOf(page))
		}
		if err != nil {
			return failure("recording in PowerDNS which records are ours", err)
		}
	}
	zone.ledger = pages
	return nil
}

// repaginate spreads a ledger over pages. An entry stays on its page, and a new one goes to the first with room.
func (old ledgerPages) repaginate(ledger records.Ledger) ledgerPages {
	pages, unplaced := make(ledgerPages, len(old)), maps.Clone(ledger)
	for number, page := range old {
		pages[number] = make(records.Ledger, len(page))
		for f := range page {
			if zone, stays := ledger[f]; stays {
				pages[number][f] = zone
				delete(unplaced, f)
			}
		}
	}
	number := 0
	for f, zone := range unplaced {
		for len(pages[number]) >= pageSize {
			number++
		}
		if pages[number] == nil {
			pages[number] = records.Ledger{}
		}
		pages[number][f] = zone
	}
	return pages
}

func linesOf(page records.Ledger) []string {
	lines := map[types.UID]string{}
	for _, f := range slices.Sorted(maps.Keys(page)) {
		if lines[page[f]] == "" {
			lines[page[f]] = format + " " + string(page[f])
		}
		lines[page[f]] += " " + string(f)
	}
	return slices.Sorted(maps.Values(lines))
}
