package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/shlex"
	"github.com/spf13/cobra"

	"github.com/settle/settle/internal/checker/check"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/kube/kustomize"
	"github.com/settle/settle/internal/kube/localcluster"
	"github.com/settle/settle/internal/kube/localcluster/child"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/internal/term"
)

func init() {
	register(func(a *app) { a.addCommand(a.checkCommand()) })
}

// checkFlags are the flags of `settle check` that name files.
type checkFlags struct {
	crds, files, webhooks, rbac      []string
	accept, log, output, upgradeFrom string
	reports                          []string
	// given reports whether any flag, by name, is on the command line.
	given func(name string) bool
}

var checkFormats = []string{string(report.Text), string(report.JSON), string(report.JUnit), string(report.HTML)}

func (a *app) checkCommand() *cobra.Command {
	var flags checkFlags
	var opts check.Options
	cmd := &cobra.Command{
		Use:   "check [--crds PATH]... [-f PATH]... [flags] [-- COMMAND [ARG]...]",
		Short: "Find out whether an operator loops or fails to act, and why",
		Long: `Starts a private control plane, runs COMMAND with a KUBECONFIG that points at a
recording proxy, applies the manifests and provokes the operator. It also edits
and deletes the samples, and kills the operator between its writes. A finding
names the object, the fields, the writer and the cause.

In a kubebuilder project it needs no arguments: it finds the CRDs, the samples,
the webhooks and the roles, builds the operator, and says what it chose. What you
give wins.

The operator runs as you, with your files and your network access.
$(KUBECONFIG), $(WEBHOOK_CERT_DIR) and $(WEBHOOK_PORT) are replaced in its arguments.

Exit codes: 0 quiet, 1 findings, 2 inconclusive or the check could not run.`,
		Example: `  settle check
  settle check --crds config/crd -f config/samples -- ./bin/manager
  settle check --crds crd.yaml -f site.yaml --only wake,restart -o json -- python3 operator.py
  settle check --crds crd.yaml -f site.yaml --rbac role.yaml --upgrade-from ./bin/v1 -- ./bin/v2`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() > 0 {
				return fmt.Errorf("unexpected argument %q before --; each path needs its own -f or --crds", args[0])
			}
			opts.Command, flags.given = args, cmd.Flags().Changed
			return a.check(cmd.Context(), flags, opts)
		},
	}
	fs := cmd.Flags()
	addFilenameFlag(cmd, &flags.files, "manifests for the operator to act on")
	fs.StringArrayVar(&flags.crds, "crds", nil, "CRDs to install first: a file or a folder (repeatable)")
	fs.StringArrayVar(&flags.webhooks, "webhooks", nil,
		"webhook configurations, to be served by the operator on loopback: a file or a folder (repeatable)")
	fs.StringArrayVar(&flags.rbac, "rbac", nil,
		"run the operator as the ServiceAccount of these roles: a file or a folder (repeatable)")
	fs.StringVar(&flags.upgradeFrom, "upgrade-from", "", "the command of an older version, to try an upgrade from it")
	fs.DurationVar(&opts.Budget, "budget", check.DefaultBudget, "the time for the trials of edit and crash")
	fs.IntVar(&opts.WebhookPort, "webhook-port", check.DefaultWebhookPort, "the port of the operator's webhook server")
	fs.StringVarP(&opts.Namespace, "namespace", "n", "default", "the namespace of manifests that name none")
	fs.BoolVar(&opts.ReadyWorkloads, "ready-workloads", false,
		"mark Deployments, StatefulSets, DaemonSets and Jobs ready, as no kubelet runs")
	fs.StringVar(&opts.MetricsURL, "metrics-url", "",
		"the operator's controller-runtime metrics, to find loops that send no request")
	fs.StringSliceVar(&opts.Only, "only", nil, "run only these provocations: "+strings.Join(check.Provocations(), ", "))
	fs.StringSliceVar(&opts.Skip, "skip", nil, "leave out these provocations")
	fs.Uint64Var(&opts.Seed, "seed", 0, "repeat the choices of an earlier run (default: a new one)")
	fs.IntVar(&opts.Pokes, "pokes", check.DefaultPokes, "how often to wake the operator, in each of two ways")
	fs.DurationVar(&opts.Patience, "patience", check.DefaultPatience,
		"how long a change may go unanswered before that is a missed wake-up")
	fs.DurationVar(&opts.ConnectTimeout, "connect-timeout", check.DefaultConnectTimeout,
		"how long the operator may take to connect")
	fs.DurationVar(&opts.Observe, "observe", 0, "watch the settled operator for this long before provoking it")
	fs.StringVar(&flags.accept, "accept", "", "a file of known findings, which then do not count")
	fs.StringVar(&flags.log, "operator-log", "", "write the operator's whole output to this file")
	addOutputFlag(cmd, &flags.output, checkFormats)
	fs.StringArrayVar(&flags.reports, "report", nil, "also write FORMAT=FILE, such as html=check.html (repeatable)")
	for _, flag := range []string{"only", "skip"} {
		_ = cmd.RegisterFlagCompletionFunc(flag,
			cobra.FixedCompletions(check.Provocations(), cobra.ShellCompDirectiveNoFileComp))
	}
	return cmd
}

func (a *app) check(ctx context.Context, flags checkFlags, opts check.Options) error {
	progress := &checkProgress{Progress: term.NewProgress(a.stderr), started: time.Now(), live: term.Fancy(a.stderr)}
	defer progress.Done()
	if err := a.loadCheck(ctx, flags, &opts); err != nil {
		return err
	}
	dir, err := child.TempDir("", "settle-build-")
	if err != nil {
		return fmt.Errorf("creating a temporary folder: %w", err)
	}
	defer func() { _ = dir.Remove() }() // what is left there must not change the verdict
	if err := completeFromProject(ctx, flags, &opts, dir.Path, progress); err != nil {
		return err
	}
	if err := opts.Validate(); err != nil {
		return err
	}
	if flags.log != "" {
		log, err := createPrivate(flags.log)
		if err != nil {
			return err
		}
		defer log.Close()
		opts.Log = log
	}
	result, err := a.runCheck(ctx, opts, progress)
	if err != nil {
		return err
	}
	err = result.Write(a.stdout, report.Format(flags.output))
	for _, extra := range flags.reports {
		format, path, _ := strings.Cut(extra, "=")
		err = errors.Join(err, writeReport(result, report.Format(format), path))
	}
	return conclude(result, err)
}

// loadCheck reads the files, and finds what mistakes it can before anything is started.
func (a *app) loadCheck(ctx context.Context, flags checkFlags, opts *check.Options) (err error) {
	for _, extra := range flags.reports {
		format, path, _ := strings.Cut(extra, "=")
		if path == "" || !slices.Contains(checkFormats, format) {
			return fmt.Errorf("--report %q must be FORMAT=FILE, with a format from %s", extra, strings.Join(checkFormats, ", "))
		}
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("--report: %w", err)
		}
	}
	if opts.UpgradeFrom, err = splitCommand(flags.upgradeFrom); err != nil {
		return fmt.Errorf("--upgrade-from: %w", err)
	}
	read := func(into *[]manifest.Document, paths []string) {
		if err != nil {
			return
		}
		*into, err = interruptible(ctx, func() ([]manifest.Document, error) {
			docs, warnings, err := kustomize.Read(a.stdin, paths...)
			opts.Notes = append(opts.Notes, warnings...)
			return docs, err
		})
	}
	read(&opts.CRDs, flags.crds)
	read(&opts.Webhooks, flags.webhooks)
	read(&opts.Manifests, flags.files)
	read(&opts.RBAC, slices.DeleteFunc(slices.Clone(flags.rbac), func(path string) bool { return path == "" }))
	if err == nil && flags.accept != "" {
		opts.Accept, err = check.ReadAccepted(flags.accept)
	}
	return err
}

// splitCommand splits words as a shell does. The program's path is made absolute, as it may run in another folder.
func splitCommand(command string) ([]string, error) {
	words, err := shlex.Split(command)
	if err != nil || len(words) == 0 {
		return nil, err
	}
	if strings.Contains(words[0], "/") {
		words[0], err = filepath.Abs(words[0])
	}
	return words, err
}

// checkProgress shows what is going on, and for how long the command has run.
type checkProgress struct {
	*term.Progress
	started time.Time
	live    bool
	step    string
}

// update also prints each new step where there is no line to rewrite, as in the log of a CI job.
func (p *checkProgress) update(status string) {
	show := p.Update
	step, _, _ := strings.Cut(status, ". ") // figures follow
	if step != p.step && !p.live {
		show = p.Printf
	}
	p.step = step
	show("%3.0fs  %s", time.Since(p.started).Seconds(), status)
}

func (a *app) runCheck(
	ctx context.Context, opts check.Options, progress *checkProgress,
) (_ *report.Report, err error) {
	started := time.Now()
	progress.update("Starting the control plane")
	progress.Done() // a download of the API server shows its own progress
	// etcd is in this process, and would keep up to ten minutes of a looping operator's versions.
	cluster, err := localcluster.Start(ctx, localcluster.Options{
		APIServerFlags: []string{"--etcd-compaction-interval=30s"}, Progress: a.stderr,
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	defer progress.Done()
	opts.Progress = progress.update
	result, err := check.Run(ctx, cluster, opts)
	if err == nil {
		result.Seconds = time.Since(started).Round(100 * time.Millisecond).Seconds()
	}
	return result, err
}
