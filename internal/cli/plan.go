package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/controllers/cloudprofile/planreport"
	"github.com/settle/settle/internal/kube/crdschema"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/internal/kube/redact"
	"github.com/settle/settle/internal/term"
)

// planner tells `settle plan` what a controller would write for some kinds.
type planner struct {
	kinds []schema.GroupKind
	// live are the kinds that it takes from the files as the cluster's state, if there is no cluster.
	live []schema.GroupVersionKind
	// usesTime says that it supports --at.
	usesTime bool
	// offline says that it can do without its sources, and prunes that it supports --prune.
	offline, prunes bool

	flags func(*pflag.FlagSet) // optional
	// addToScheme is for kinds whose CRDs Settle ships. Their documents are decoded, and held to those CRDs.
	addToScheme func(*runtime.Scheme) error
	// validate, if set, finds what is wrong with a decoded object.
	validate func(runtime.Object) error

	// plan is called once, if the files hold any of the kinds or it prunes. It changes nothing.
	plan func(context.Context, planInput) ([]planned, error)
}

// planInput is what a planner works from.
type planInput struct {
	// own are the documents of the planner's kinds, in the order of the files.
	// Each has a name, and none is there twice.
	own []manifest.Document
	// objects are those documents, decoded, if the planner has addToScheme.
	objects []runtime.Object
	// all are all the documents, Secrets and ConfigMaps among them.
	all []manifest.Document
	// byKind has them again, in the same order.
	byKind map[schema.GroupVersionKind][]manifest.Document

	// at is the time to plan for, or zero for now.
	at time.Time
	// format is the value of -o.
	format string
	gate   gateFlags

	scheme *runtime.Scheme
	// config and cluster are nil unless the command line names a cluster.
	// Every write through cluster is a dry run.
	config  *rest.Config
	cluster client.Client
	// secretNamespaces limits which of the cluster's Secrets a manifest may name.
	secretNamespaces secretNamespaces

	// progress writes to standard error. Its Printf is for warnings.
	progress *term.Progress
}

// planned is one object that a controller would write, keep or delete.
type planned struct {
	// desired is the object as it would be, or nil if it would be deleted.
	desired client.Object
	// live is the object as it is, or nil if it is absent or unknown. The diff
	// compares the two, but for status and the metadata that a server sets, so
	// leave out of live whatever else the controller would not touch.
	live client.Object
	// notes say what would change and why, one line each. They head the diff.
	notes []string
	// redactor knows the credentials that went into the object. It may be nil.
	redactor *redact.Redactor
	// profile is set for a CloudProfile that would be written.
	profile *planreport.Profile
	// guards is set for one entry, which has no object.
	guards *plannedGuards
}

func (a *app) planCommand() *cobra.Command {
	var (
		files       []string
		output      string
		cluster     clusterFlags
		secrets     secretNamespaces
		showSecrets bool
		at          timeFlag
		gate        gateFlags
	)
	cmd := &cobra.Command{
		Use:   "plan -f PATH...",
		Short: "Show what the controllers would write, and change nothing",
		Long: `Show what the controllers would write for the objects in some files, and change nothing.

It needs no cluster: put the Secrets that the objects name in the files too. CloudProfiles,
Shoots and NamespacedCloudProfiles in the files are the live state, so the output can be the
next run's input. With --kubeconfig or --kubecontext the cluster is the live state.

-o diff compares with that state, and exits with 1 if anything would change. -o markdown
lists the changed versions for a pull request, and -o html draws a timeline of all versions.

It names the Shoots that a change disrupts, and with --fail-on=disruption exits with 1 only for those.
-o json has the reasons and the disruptions beside the objects.

A DNSZone is printed as a zone file, with the record sets that lose to a rival. If PDNS_API_URL
is set, -o diff compares with what PowerDNS serves, and lists what is served and not declared.

A ClusterGuard is planned against the cluster as it is now: its actions and findings head the output.

--at shows a CloudProfile as it will be at that time, if sources and Shoots stay as they are.

It exits with 2 for what would be refused. Without a cluster it goes by the CRD, and by
the rules of Gardener that it knows. With one it also asks the server, by dry run.

Kinds: ` + strings.Join(a.plannedKinds(), ", "),
		Example: `  settle plan -f profile.yaml -f secret.yaml
  settle plan -f profile.yaml --kubeconfig garden.yaml -o diff
  settle plan -f profiles --kubeconfig garden.yaml --offline --prune --fail-on=disruption -o markdown
  settle plan -f guard.yaml --kubeconfig management.yaml
  PDNS_API_URL=http://pdns:8081 PDNS_API_KEY_FILE=key settle plan -f zones -o diff
  settle plan -f profile.yaml -f live.yaml --at 2028-01-31T00:00:00Z -o html >plan.html`,
		RunE: func(cmd *cobra.Command, more []string) error {
			if len(files) == 0 {
				return errors.New("name the manifests to plan with -f: a file, a folder, or - for standard input")
			}
			if err := cmp.Or(secrets.validate(cmd.Flags()), gate.validate(output, &cluster)); err != nil {
				return err
			}
			// The shell turns -f *.yaml into one flag and further arguments.
			in, err := a.readPlanInput(cmd.Context(), append(files, more...), &cluster, gate)
			if err != nil {
				return err
			}
			in.secretNamespaces, in.at, in.format, in.gate = secrets, at.Time, output, gate
			plans, err := a.runPlanners(cmd.Context(), in)
			if err != nil {
				return err
			}
			if isReport(output) {
				err = a.printReport(in.scheme, plans, output)
			} else {
				err = a.printPlans(in.scheme, plans, output, showSecrets)
			}
			return cmp.Or(err, gate.exitError(in.scheme, plans))
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	addFilenameFlag(cmd, &files, "manifests to plan")
	addOutputFlag(cmd, &output, []string{"yaml", "json", "diff", formatMarkdown, formatHTML})
	fs.Var(&at, "at", "plan for this RFC 3339 time, such as "+exampleTime+" (default: now)")
	gate.bind(fs)
	cluster.bind(fs, "kubeconfig file of a cluster to read (default: use no cluster)")
	secrets.bind(fs)
	fs.BoolVar(&showSecrets, "show-secrets", false,
		"print the values of Secrets and other credentials, which are hidden otherwise")
	for _, p := range a.planners {
		addOwnFlags(fs, p.flags)
	}
	return cmd
}

func (a *app) plannedKinds() []string {
	var names []string
	for _, p := range a.planners {
		for _, kind := range p.kinds {
			names = append(names, kind.Kind)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// warnOfUnused names the flags and documents that make no difference to a planner.
func (p planner) warnOfUnused(in planInput) {
	if !in.at.IsZero() && !p.usesTime {
		for _, doc := range in.own {
			in.progress.Printf("%s: --at makes no difference to this kind", term.Safe(doc.String()))
		}
	}
	if in.gate.offline && !p.offline {
		for _, doc := range in.own {
			in.progress.Printf("%s: it is not planned, since this kind needs its source and --offline asks none",
				term.Safe(doc.String()))
		}
	}
	for _, gvk := range p.live {
		if in.cluster != nil && len(in.byKind[gvk]) > 0 {
			in.progress.Printf("The %ss in the files are ignored, since the cluster is the live state.", gvk.Kind)
		}
	}
}

func (a *app) runPlanners(ctx context.Context, in planInput) ([]planned, error) {
	in.progress = term.NewProgress(a.stderr)
	defer in.progress.Done()
	decoder := planDecoder{in.scheme, map[schema.GroupVersionKind]*crdschema.Validator{}}
	var plans []planned
	for _, p := range a.planners {
		in.own = slices.DeleteFunc(slices.Clone(in.all), func(doc manifest.Document) bool {
			return !slices.Contains(p.kinds, doc.GVK.GroupKind())
		})
		if len(in.own) == 0 && (!in.gate.prune || !p.prunes) {
			continue
		}
		var err error
		if in.objects, err = decoder.decodeAll(ctx, p, in.own); err != nil {
			return nil, err
		}
		p.warnOfUnused(in)
		if in.gate.offline && !p.offline {
			continue
		}
		more, err := p.plan(ctx, in)
		if err != nil {
			return nil, err
		}
		plans = append(plans, more...)
	}
	return plans, nil
}
