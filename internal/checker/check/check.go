// Package check finds out whether an operator goes quiet. It runs the operator's command behind a
// recording proxy, applies manifests, provokes it, and has package diagnose judge what it writes.
//
// What a single stream of writes can show is judged there. What needs an experiment with a control,
// such as a missed wake-up, is judged here, each provocation in a file of its own.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/kube/localcluster"
	"github.com/settle/settle/internal/kube/localcluster/child"
	"github.com/settle/settle/internal/kube/manifest"
)

// Defaults of [Options].
const (
	DefaultPokes          = 35
	DefaultPatience       = 12 * time.Second
	DefaultConnectTimeout = time.Minute
	DefaultWebhookPort    = 9443
	DefaultBudget         = time.Minute
)

// Options describe one check. Only Command and Manifests are required.
type Options struct {
	// Command is the operator. $(KUBECONFIG), $(WEBHOOK_CERT_DIR) and $(WEBHOOK_PORT) are replaced in it.
	Command []string
	// UpgradeFrom is the command of an older version, for the provocation upgrade.
	UpgradeFrom []string
	// Env is added to this process's environment, as NAME=value.
	Env []string

	// CRDs and Webhooks may hold other kinds too, which are ignored.
	CRDs, Manifests, Webhooks []manifest.Document
	// RBAC holds the roles with which the operator runs. With none it is an administrator.
	RBAC []manifest.Document
	// Namespace is for manifests that name none.
	Namespace      string
	WebhookPort    int
	ReadyWorkloads bool
	MetricsURL     string

	// Only chooses provocations, and Skip leaves them out. With neither, all are run.
	Only, Skip []string
	// Seed repeats the checker's choices. Zero picks one.
	Seed  uint64
	Pokes int
	// Patience is how long a change may go unanswered before that is a missed wake-up.
	Patience       time.Duration
	ConnectTimeout time.Duration
	// Observe is the least time for which the settled operator is left alone and watched.
	Observe time.Duration
	// Budget is the time for the trials of edit and crash.
	Budget time.Duration
	Accept []Accepted

	// Progress is told, several times a second, what is going on.
	Progress func(status string)
	// Log gets the operator's output as it is.
	Log io.Writer

	Project
}

// inapplicable is why a provocation had nothing to work on.
type inapplicable string

func (e inapplicable) Error() string { return string(e) }

// inconclusive is why the operator cannot be judged any further.
type inconclusive string

func (e inconclusive) Error() string { return string(e) }

// run is one check in progress.
type run struct {
	Options
	local    *localcluster.Cluster
	proxy    *proxy.Proxy
	api      *probe
	rec      *recorder
	operator *operator
	hooks    *webhooks
	rand     *rand.Rand

	samples []*sample
	// phase is the provocation under way, and doing says so to the user.
	phase, doing string
	// slowness is how long the operator takes to answer.
	slowness time.Duration
	stalls   stalls
	progress progress
	// throttled is set once a loop is diagnosed; spinning once the operator's CPU time says nothing about its work.
	throttled, spinning bool
	heldWatches         bool
	// While failingJobs is set, the stand-in for the built-in controllers fails each Job, and counts it in failedJobs.
	failingJobs atomic.Bool
	failedJobs  atomic.Int32
	// These too are for the stand-in: to finish Jobs, to update no Pod, and to keep parents in a foreground deletion.
	finishingJobs, holdingRollouts, holdingDeletions atomic.Bool

	testbed testbed
	// account is nil while the operator is an administrator.
	account *account
	// round counts pokes. racing is set once one has cost the operator a write, and turn then picks the kind to poke.
	round, turn int
	racing      bool

	// opening holds the lists and watches with which the operator starts, and awakeReads the reads of a pass.
	opening    []request
	awakeReads map[request]bool
	// repeated holds the requests that the operator sent over and over while it settled.
	repeated map[request]bool
	// baseline is what the operator wrote to get from the manifests to rest, and idleWrites what it writes for no reason.
	baseline   []write
	idleWrites map[mark]bool
	refused    map[schema.GroupResource]bool

	// states is whether the samples worked, before any provocation gave them a reason not to.
	states   []diagnose.SampleState
	findings []diagnose.Finding
	report   report.Report
}

// Run checks an operator on a cluster, which it leaves with the manifests and their children.
// An error means that the check could not be set up; an operator's failure is an inconclusive report.
func Run(ctx context.Context, cluster *localcluster.Cluster, opts Options) (_ *report.Report, err error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	started := time.Now()
	r := newRun(cluster, opts)
	if err := r.loadSamples(); err != nil {
		return nil, err
	}
	r.rec = newRecorder(r.parentSamples(), r.samples, append(os.Environ(), r.Env...))
	dir, err := child.TempDir("", "settle-check-")
	if err != nil {
		return nil, fmt.Errorf("creating a temporary folder: %w", err)
	}
	defer func() { err = errors.Join(err, dir.Remove()) }()
	if r.proxy, err = proxy.Start(cluster.Config(), r.rec.observe); err != nil {
		return nil, err
	}
	defer r.proxy.Close()
	if r.api, err = newProbe(r.proxy, r.rec); err != nil {
		return nil, err
	}
	if err := r.prepare(ctx, dir.Path); err != nil {
		return nil, err
	}
	defer r.uninstallWebhooks(ctx)
	defer r.unbindRoles(ctx)
	defer r.standInForControllers(ctx)()
	defer r.operator.kill()

	err = r.provokeAll(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	stopped, ok := errors.AsType[inconclusive](err)
	if err != nil && !ok {
		return nil, errors.New(r.rec.scrub(err.Error()))
	}
	if err := r.judgeAccess(ctx); err != nil {
		return nil, err
	}
	r.noteSetup()
	r.conclude(string(stopped))
	r.report.Seconds = time.Since(started).Round(100 * time.Millisecond).Seconds()
	return &r.report, nil
}

func newRun(cluster *localcluster.Cluster, opts Options) *run {
	opts.Namespace = cmp.Or(opts.Namespace, "default")
	opts.Seed = cmp.Or(opts.Seed, 1+rand.Uint64N(999_999))
	opts.Pokes = cmp.Or(opts.Pokes, DefaultPokes)
	opts.Patience = cmp.Or(opts.Patience, DefaultPatience)
	opts.ConnectTimeout = cmp.Or(opts.ConnectTimeout, DefaultConnectTimeout)
	opts.Budget = cmp.Or(opts.Budget, DefaultBudget)
	opts.WebhookPort = cmp.Or(opts.WebhookPort, DefaultWebhookPort)
	return &run{
		Options: opts, local: cluster, phase: "start", doing: "Waiting for the operator to connect",
		awakeReads: map[request]bool{}, repeated: map[request]bool{},
		idleWrites: map[mark]bool{}, refused: map[schema.GroupResource]bool{},
		report: report.Report{Tool: "settle check", Subject: filepath.Base(opts.Command[0]), Seed: opts.Seed},
	}
}

func (r *run) provokeAll(ctx context.Context) error {
	err := r.settle(ctx)
	if stopped, ok := errors.AsType[inconclusive](err); ok {
		err = inconclusive(r.explainStop(string(stopped)))
	}
	r.states = r.sampleStates()
	for i, p := range provocations {
		entry := report.Provocation{Name: p.name, Detail: "skipped"}
		switch {
		case err != nil:
			entry.Detail = "the run had ended"
		case r.chosen(p.name):
			// Each has its own generator, so that a seed repeats one provocation without the others.
			r.phase, r.rand = p.name, rand.New(rand.NewPCG(r.Seed, uint64(i)))
			r.doing = fmt.Sprintf("Provoking: %s (%d of %d)", p.name, i+1, len(provocations))
			started := time.Now()
			entry.Detail, err = p.run(r, ctx)
			entry.Ran, entry.Seconds = err == nil, time.Since(started).Round(100*time.Millisecond).Seconds()
			r.inject(proxy.Faults{})
			if err != nil {
				entry.Detail = r.rec.scrub(err.Error())
			}
			if _, fatal := errors.AsType[inconclusive](err); !fatal && ctx.Err() == nil {
				err = nil // the report says that this one was not run, and why
			}
		}
		r.report.Provocations = append(r.report.Provocations, entry)
	}
	if err != nil {
		return err
	}
	return cmp.Or(r.closeTestbed(ctx), r.operator.alive())
}

func (r *run) chosen(name string) bool {
	return !slices.Contains(r.Skip, name) && (len(r.Only) == 0 || slices.Contains(r.Only, name))
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}

// choose returns at most n of all, picked by the seed, in their order.
func choose[T any](r *run, all []T, n int) []T {
	picks := r.rand.Perm(len(all))[:min(n, len(all))]
	slices.Sort(picks)
	chosen := make([]T, len(picks))
	for i, pick := range picks {
		chosen[i] = all[pick]
	}
	return chosen
}
