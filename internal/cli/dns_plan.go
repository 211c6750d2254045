package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	dnsv1alpha1 "github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/preview"
	"github.com/settle/settle/internal/controllers/dns/records"
	"github.com/settle/settle/internal/term"
)

func dnsPlanner() planner {
	var account string
	var maxEntries int
	var kinds []schema.GroupKind
	for _, kind := range []string{"DNSZoneClass", "DNSZone", "DNSRecordSet", "DNSZoneDiscovery"} {
		kinds = append(kinds, dnsv1alpha1.GroupVersion.WithKind(kind).GroupKind())
	}
	return planner{
		kinds:       kinds,
		offline:     true,
		addToScheme: dnsv1alpha1.AddToScheme,
		flags: func(fs *pflag.FlagSet) {
			fs.StringVar(&account, "pdns-account", pdns.DefaultAccount,
				"dns: the account that marks our zones in PowerDNS")
			addMaxEntriesFlag(fs, &maxEntries, "dns: ")
		},
		plan: func(ctx context.Context, in planInput) ([]planned, error) {
			return planZones(ctx, in, account, maxEntries)
		},
	}
}

func planZones(ctx context.Context, in planInput, account string, maxEntries int) ([]planned, error) {
	if maxEntries < 1 {
		return nil, errMaxEntries
	}
	zones, err := gatherZones(ctx, in, maxEntries)
	if err != nil {
		return nil, err
	}
	if len(zones) == 0 {
		in.progress.Printf("The files have no DNSZone or DNSRecordSet, so there is no zone to plan.")
		return nil, nil
	}
	var server *pdns.Client
	compares := in.gate.failOn == failOnChange || in.format == "diff" || isReport(in.format)
	if compares && (in.gate.offline || strings.TrimSpace(os.Getenv("PDNS_API_URL")) == "") {
		in.progress.Printf("PowerDNS is not asked, so every record is new. " +
			"To compare, set PDNS_API_URL and leave out --offline.")
	} else if compares {
		if server, err = connectPowerDNS(account); err != nil {
			return nil, err
		}
	}
	plans := make([]planned, len(zones))
	for i, zone := range zones {
		if plans[i], err = planZone(ctx, in, server, zone); err != nil {
			return nil, fmt.Errorf("%s: %w", zone.zone.Spec.DomainName, err)
		}
	}
	return plans, nil
}

// planZone compares with nothing if server is nil.
func planZone(ctx context.Context, in planInput, server *pdns.Client, z gatheredZone) (planned, error) {
	domain, remarks := z.zone.Spec.DomainName, z.remarks
	input := preview.Input{Zone: z.zone, Nameservers: z.nameservers, Sources: z.sources, PastLimit: z.pastLimit}
	if server != nil {
		switch served, inAccount, err := server.Inspect(ctx, domain); {
		case errors.Is(err, pdns.ErrNoZone):
		case err != nil:
			return planned{}, err
		default:
			input.Served, input.Ledger = served.RRsets, served.Ledger()
			if in.cluster == nil {
				input.Nameservers = nil // the replicator's defaults, which no file has, declare what is served
			}
			if !inAccount {
				remarks = append(remarks, "PowerDNS has the zone in another account, so the agent changes nothing "+
					"until it is handed over with pdnsutil set-account")
			}
		}
	}
	result := preview.Zone(input)
	result.Warnings = append(remarks, result.Warnings...)

	var p planned
	for _, group := range []struct {
		heading string
		lines   []string
	}{
		{"not served", result.NotServed}, {"warning", result.Warnings},
		{"served and not declared", result.Undeclared}, {"pruned", result.Pruned},
	} {
		for _, line := range group.lines {
			p.notes = append(p.notes, domain+": "+group.heading+": "+line)
		}
	}
	desired := plannedZone{ObjectMeta: metav1.ObjectMeta{Name: domain}, Records: zoneText(result.After)}
	if in.format == "yaml" || in.format == "json" {
		desired.NotServed, desired.Warnings = result.NotServed, result.Warnings
		for _, note := range p.notes {
			in.progress.Printf("%s", term.Safe(note))
		}
	}
	var err error
	p.desired, err = desired.object()
	if err != nil || len(result.Before) == 0 {
		return p, err
	}
	live := desired
	live.Records = zoneText(result.Before)
	p.live, err = live.object()
	return p, err
}

// A plannedZone is how plan prints a zone. No server has this kind.
type plannedZone struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	// Records is a zone file, so that each record keeps to its line in a diff.
	Records   string   `json:"records"`
	NotServed []string `json:"notServed,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

func (z plannedZone) object() (*unstructured.Unstructured, error) {
	z.APIVersion, z.Kind = "plan.settle.dev/v1", "Zone"
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&z)
	return &unstructured.Unstructured{Object: content}, err
}

func zoneText(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(term.Safe(line) + "\n")
	}
	return text.String()
}

// classNameservers returns the nameservers of a zone's class, which may be nil, or else a remark.
func (z gatheredZone) classNameservers(class *dnsv1alpha1.DNSZoneClass) (nameservers, remarks []string) {
	name := z.zone.Spec.DNSZoneClassName
	switch {
	case name == "":
		return nil, []string{"the zone names no DNSZoneClass, and is not served until it does"}
	case class == nil && z.declaresAtApex(dnsv1alpha1.TypeSOA) && z.declaresAtApex(dnsv1alpha1.TypeNS):
		return nil, []string{fmt.Sprintf("DNSZoneClass %s was not found, and the zone is served only with it", name)}
	case class == nil:
		return nil, []string{fmt.Sprintf("DNSZoneClass %s was not found, so its SOA and NS are not planned", name)}
	}
	nameservers, err := records.Nameservers(class)
	if err != nil {
		return nil, []string{err.Error() + ", so the zone is not served"}
	}
	if class.Spec.ControllerName != dnsv1alpha1.ControllerPowerDNS {
		remarks = []string{fmt.Sprintf("DNSZoneClass %s is another controller's, so the agent leaves it alone", name)}
	}
	return nameservers, remarks
}

func (z gatheredZone) declaresAtApex(recordType dnsv1alpha1.RecordType) bool {
	domain := z.zone.Spec.DomainName
	return slices.ContainsFunc(z.sources, func(source records.Source) bool {
		return source.Spec.RecordType == recordType &&
			slices.ContainsFunc(source.Spec.Records, func(entry dnsv1alpha1.RecordEntry) bool {
				owner, _ := records.Owner(domain, entry.Name)
				return owner == domain+"."
			})
	})
}
