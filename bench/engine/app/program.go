package app

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net"
	"net/http"
	_ "net/http/pprof" // served on the socket, for tuning
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// SocketVariable names the Unix socket on which a program answers /stats, /resync and /heap.
const SocketVariable = "BENCH_SOCKET"

// Stats is what a program has done since its start or its last resync.
type Stats struct {
	// Apps is how many have been reconciled with success.
	Apps int
	// Requests leaves out watches and Events, and Writes dry runs too.
	Requests, Writes int
	// Wrote is when the last write ended, and Busy when anything last happened.
	Wrote, Busy time.Time
}

// A Program is a manager that keeps [Stats].
type Program struct {
	ctrl.Manager

	mu    sync.Mutex
	stats Stats
	// round counts resyncs, and seen holds the last one in which each App was reconciled.
	round    uint64
	seen     map[client.ObjectKey]uint64
	wakes    []func()
	progress sync.Cond
}

// Main runs the controller that setup adds. lean narrows the manager's cache to
// the children, and strips their managedFields.
func Main(lean bool, setup func(*Program) error) {
	if err := run(lean, setup); err != nil {
		log.Fatal(err)
	}
}

func run(lean bool, setup func(*Program) error) error {
	ctrl.SetLogger(zap.New())
	p := &Program{round: 1, seen: map[client.ObjectKey]uint64{}}
	p.progress.L = &p.mu
	config := ctrl.GetConfigOrDie()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counter{p, next} })
	opts := ctrl.Options{Metrics: metrics.Options{BindAddress: "0"}}
	children, err := labels.Parse(Label)
	if err = errors.Join(err, AddToScheme(scheme.Scheme)); err != nil {
		return err
	}
	if lean {
		opts.Cache = cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(), ByObject: map[client.Object]cache.ByObject{},
		}
		for _, kind := range ChildKinds() {
			opts.Cache.ByObject[kind] = cache.ByObject{Label: children}
		}
	}
	if p.Manager, err = ctrl.NewManager(config, opts); err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	if err := errors.Join(setup(p), p.serve(ctx)); err != nil {
		return err
	}
	return p.Start(ctx)
}

func (p *Program) serve(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", os.Getenv(SocketVariable))
	if err != nil {
		return err
	}
	http.HandleFunc("/stats", func(w http.ResponseWriter, _ *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		_ = json.NewEncoder(w).Encode(p.stats)
	})
	http.HandleFunc("/resync", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(p.resync())
	})
	http.HandleFunc("/heap", func(w http.ResponseWriter, _ *http.Request) {
		runtime.GC()
		runtime.GC() // again, for what pools hold
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		_ = json.NewEncoder(w).Encode(memory.HeapAlloc)
	})
	go http.Serve(listener, nil) //nolint:errcheck // it ends with the program
	return nil
}

// resync reconciles every App once more, and returns what that took.
func (p *Program) resync() Stats {
	p.mu.Lock()
	p.round, p.stats = p.round+1, Stats{}
	wakes := p.wakes
	p.mu.Unlock()
	for _, wake := range wakes {
		wake()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.stats.Apps < len(p.seen) {
		p.progress.Wait()
	}
	return p.stats
}

// Reconciled counts a successful pass.
func (p *Program) Reconciled(a *App) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Busy = time.Now()
	if key := client.ObjectKeyFromObject(a); p.seen[key] != p.round {
		p.seen[key] = p.round
		p.stats.Apps++
		if p.stats.Apps == len(p.seen) {
			p.progress.Broadcast()
		}
	}
}

// Subscribe implements feed.Feed. Following the program gives Settle a resync on
// demand, with the same full pass that its ten-minute timer runs.
func (p *Program) Subscribe(wake func()) (cancel func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wakes = append(p.wakes, wake)
	return func() {}
}

// Revision implements feed.Feed.
func (p *Program) Revision() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.round
}

func (p *Program) resyncSource() source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		p.Subscribe(func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			for key := range p.seen {
				queue.Add(ctrl.Request{NamespacedName: key})
			}
		})
		return nil
	})
}

type counter struct {
	program *Program
	next    http.RoundTripper
}

func (c counter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.next.RoundTrip(req)
	c.program.mu.Lock()
	defer c.program.mu.Unlock()
	stats, query := &c.program.stats, req.URL.Query()
	stats.Busy = time.Now()
	if !query.Has("watch") && !strings.Contains(req.URL.Path, "/events") {
		stats.Requests++
		if req.Method != http.MethodGet && !query.Has("dryRun") {
			stats.Writes, stats.Wrote = stats.Writes+1, stats.Busy
		}
	}
	return resp, err
}
