package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	dnsv1alpha1 "github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/controllers/dns/quota"
	"github.com/settle/settle/internal/controllers/dns/zonefile"
	"github.com/settle/settle/internal/term"
)

func (a *app) dnsImportCommand() *cobra.Command {
	var (
		opts       zonefile.Options
		origin     string
		maxEntries int
	)
	cmd := &cobra.Command{
		Use:   "import FILE --class NAME",
		Short: "Print a DNSZone and its record sets for a zone file",
		Long: `Print a DNSZone and its record sets for a zone file, or for standard input if FILE is -.
It reads no other file, and contacts no cluster and no nameserver.

It takes BIND's format, the output of dig AXFR, and the exports of Cloudflare, Azure, GoDaddy and cli53.
Standard error names each record that it cannot carry. It then prints the rest, and exits with 1.`,
		Example: `  settle dns import db.example.com --class public --origin example.com >example.com.yaml
  dig @ns1.example.com example.com AXFR | settle dns import - --class public --class-nameservers`,
		RunE: func(cmd *cobra.Command, files []string) error {
			if len(files) != 1 {
				return errors.New("name one zone file, or - for standard input")
			}
			if err := checkImportOptions(opts, maxEntries); err != nil {
				return err
			}
			return a.importZone(cmd.Context(), files[0], strings.TrimSpace(origin), opts, maxEntries)
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.StringVar(&opts.Class, "class", "", "`name` of the DNSZoneClass (required)")
	fs.StringVar(&origin, "origin", "", "the zone's `domain`, if the file does not give it")
	fs.StringVar(&opts.Name, "name", "", "name of the DNSZone, with which its record sets' begin (default: the domain)")
	fs.StringVarP(&opts.Namespace, "namespace", "n", "", "namespace of the objects (default: none is written)")
	fs.BoolVar(&opts.ClassNameservers, "class-nameservers", false,
		"leave out the SOA and NS of the apex, so that the zone gets those of its class")
	addMaxEntriesFlag(fs, &maxEntries, "")
	return cmd
}

func checkImportOptions(opts zonefile.Options, maxEntries int) error {
	switch {
	case maxEntries < 1:
		return errMaxEntries
	case opts.Class == "":
		return errors.New("name the zone's DNSZoneClass with --class; kubectl get dnszoneclasses lists them")
	case len(validation.IsDNS1123Subdomain(opts.Class)) > 0:
		return fmt.Errorf("--class: %q is not the name of an object", opts.Class)
	case opts.Name != "" && (len(validation.IsDNS1123Subdomain(opts.Name)) > 0 || len(opts.Name) > zonefile.MaxName):
		return fmt.Errorf("--name: %q is not the name of an object, of at most %d characters",
			opts.Name, zonefile.MaxName)
	case opts.Namespace != "" && len(validation.IsDNS1123Label(opts.Namespace)) > 0:
		return fmt.Errorf("--namespace: %q is not the name of a namespace", opts.Namespace)
	}
	return nil
}

func (a *app) importZone(ctx context.Context, path, origin string, opts zonefile.Options, maxEntries int) error {
	file, err := interruptible(ctx, func() (*zonefile.Zone, error) { return a.readZoneFile(path, origin) })
	if path == "-" {
		path = "<stdin>"
	}
	if fault, ok := errors.AsType[*zonefile.Error](err); ok {
		return fmt.Errorf("%s:%d: %s", path, fault.Line, fault.Message)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	scheme, err := schemeWith(dnsv1alpha1.AddToScheme)
	if err != nil {
		return err
	}
	zone, sets := file.Objects(opts)
	if err := checkDomain(ctx, scheme, zone); err != nil {
		return err
	}
	a.printImportNotes(path, file)
	if len(sets) == 0 && len(file.LeftOut) > 0 {
		return fmt.Errorf("%s: no record of %s can be carried", path, file.Domain)
	}

	// The zone comes last, so that it is never served without its records, nor given the default SOA and NS.
	var objects []client.Object
	var tenant []dnsv1alpha1.DNSRecordSet
	entries := 0
	for _, set := range sets {
		objects, tenant, entries = append(objects, set), append(tenant, *set), entries+len(set.Spec.Records)
	}
	if err := a.printObjects(scheme, append(objects, zone)); err != nil {
		return err
	}
	if servers := file.ApexNameservers(); len(servers) > 0 && !opts.ClassNameservers {
		fmt.Fprintf(a.stderr, "The apex keeps the file's nameservers, %s\n"+
			"If those are the former provider's, add --class-nameservers.\n", strings.Join(servers, " "))
	}
	fmt.Fprintf(a.stderr, "%s: %s in %s, and %d left out.\n",
		file.Domain, report.Count(entries, "record"), report.Count(len(sets), "record set"), len(file.LeftOut))
	tooLarge := len(quota.Exceeding(maxEntries, tenant)) > 0
	if tooLarge {
		fmt.Fprintf(a.stderr, "The zone exceeds a namespace's limit of %d entries, so some record sets would be "+
			"refused. Raise --dns-max-entries, for the controllers and here.\n", maxEntries)
	}
	if tooLarge || len(file.LeftOut) > 0 {
		return errFindings
	}
	return nil
}

func (a *app) readZoneFile(path, origin string) (*zonefile.Zone, error) {
	if path == "-" {
		return zonefile.Read(a.stdin, origin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	return zonefile.Read(file, origin)
}

// checkDomain holds a zone to its CRD.
func checkDomain(ctx context.Context, scheme *runtime.Scheme, zone *dnsv1alpha1.DNSZone) error {
	sent, err := withoutServerFields(scheme, zone)
	if err != nil {
		return err
	}
	validator, err := shippedValidator(sent.GroupVersionKind())
	if err != nil {
		return err
	}
	if validator.Validate(ctx, sent) != nil {
		return fmt.Errorf("%q cannot be a DNSZone's domain, which has two or more labels of ASCII letters, digits "+
			"and hyphens; write other letters in the form that begins with xn--", zone.Spec.DomainName)
	}
	return nil
}

func (a *app) printObjects(scheme *runtime.Scheme, objects []client.Object) error {
	plans := make([]planned, len(objects))
	for i, obj := range objects {
		plans[i].desired = obj
	}
	return a.printPlans(scheme, plans, "yaml", true)
}

// printImportNotes names every record that is left out, but only the first few that share a warning.
func (a *app) printImportNotes(path string, file *zonefile.Zone) {
	const most = 10
	say := func(kind string, note zonefile.Note) {
		line := fmt.Sprintf("%s:%d: %s: %.300s: %s", path, note.Line, kind, note.Key, note.Message)
		fmt.Fprintln(a.stderr, term.Safe(line))
	}
	seen := map[string]int{}
	for _, note := range file.Warnings {
		seen[note.Message]++
		if seen[note.Message] <= most {
			say("warning", note)
		}
	}
	for _, note := range file.Warnings {
		if more := seen[note.Message] - most; more > 0 {
			fmt.Fprintln(a.stderr, term.Safe(fmt.Sprintf("%s: warning: %d more: %s", path, more, note.Message)))
			delete(seen, note.Message)
		}
	}
	for _, note := range file.LeftOut {
		say("left out", note)
	}
}
