package settletest

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// Manager runs controllers in a controller-runtime manager whose requests are
// recorded, across restarts. Start and stop it from one goroutine.
type Manager struct {
	*Recorder

	// Options are used at every start. They hold the cluster's scheme, turn
	// metrics off and allow a controller's name to be used again. Their Logger
	// and BaseContext feed [Manager.Logs].
	Options manager.Options

	setup   func(manager.Manager) error
	journal *journal
	current atomic.Pointer[observedManager] // nil unless running
	stop    context.CancelFunc              // nil unless running
	done    chan struct{}
	err     error // of the last run, once done is closed
}

// Run starts a manager with the controllers that setup adds to it. It stops
// when the test ends, and its log is shown if the test has failed.
func (c *Cluster) Run(t testing.TB, setup func(manager.Manager) error) *Manager {
	t.Helper()
	m := c.NewManager(t, setup)
	m.Start(t)
	return m
}

// NewManager is [Cluster.Run] without the start, so that a test can first
// change the Options or inject a fault.
func (c *Cluster) NewManager(t testing.TB, setup func(manager.Manager) error) *Manager {
	m := &Manager{Recorder: c.Record(), setup: setup, journal: &journal{}}
	m.busy = m.work

	log := m.journal.logger()
	m.Options = manager.Options{
		Scheme:      c.Client.Scheme(),
		Logger:      log,
		BaseContext: func() context.Context { return logr.NewContext(context.Background(), log) },
		Metrics:     metricsserver.Options{BindAddress: "0"},
	}
	m.Options.Controller.SkipNameValidation = new(true)

	t.Cleanup(func() {
		defer func() {
			if t.Failed() {
				t.Logf("the manager's log:\n%s", m.Logs())
			}
		}()
		m.Stop(t)
	})
	return m
}

// Start builds a new manager, calls setup on it and starts it. Create the
// controllers' state inside setup, so that a restart loses it as a real one does.
func (m *Manager) Start(t testing.TB) {
	t.Helper()
	if m.stop != nil {
		t.Fatal("the manager is running already")
	}
	plain, err := manager.New(m.Config(), m.Options)
	must(t, "creating the manager", err)
	mgr := &observedManager{Manager: plain, recorder: m.Recorder, mayLose: m.Options.LeaderElection}
	must(t, "setting up the manager", m.setup(mgr))

	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	m.stop, m.done = stop, done
	m.current.Store(mgr)
	go func() {
		defer close(done)
		m.err = mgr.Start(ctx)
		if ctx.Err() == nil {
			mgr.crashed(m.err)
		}
	}()
}

// Stop stops the manager, if it is running, and waits for its controllers. It
// fails the test if the manager ended with an error.
func (m *Manager) Stop(t testing.TB) {
	t.Helper()
	if m.stop == nil {
		return
	}
	m.stop()
	m.stop = nil
	select {
	case <-m.done:
	case <-time.After(Timeout):
		t.Fatalf("the manager has not stopped after %v", Timeout)
	}
	m.current.Store(nil)
	if m.err != nil {
		t.Errorf("the manager failed: %v", m.err)
	}
}

// Restart stops the manager and starts a new one, with empty caches.
func (m *Manager) Restart(t testing.TB) {
	t.Helper()
	m.Stop(t)
	m.Start(t)
}

// Logs returns the last 2,000 lines that the manager has logged, up to verbosity 1.
func (m *Manager) Logs() string { return m.journal.text() }

func (m *Manager) work() (string, error) {
	if mgr := m.current.Load(); mgr != nil {
		return mgr.work()
	}
	return "", nil
}
