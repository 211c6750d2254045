package check

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
)

// effort is a reading of the work that the proxy cannot see.
type effort struct {
	at time.Time
	// stalled is how much of the run until then was lost to stalls.
	stalled time.Duration
	usage
	// reconciles counts passes by controller. It is nil without metrics.
	reconciles map[string]float64
}

// effortWindow is the shortest time over which effort is judged.
const effortWindow = 2500 * time.Millisecond

// An idle process stays far below these.
const (
	busyShare        = 0.02
	spinningShare    = 0.5
	busyWakeups      = 150  // a second
	maxReconcileRate = 1.25 // a second, for each object
)

func (r *run) sampleEffort(ctx context.Context) effort {
	e := effort{}
	if r.MetricsURL != "" {
		var err error
		e.reconciles, err = scrape(ctx, r.MetricsURL)
		if err != nil && ctx.Err() == nil {
			r.note("The metrics could not be read, so a loop that bypasses the API server may have been missed: %v", err)
		}
	}
	e.usage, _ = r.operator.meter.read()
	e.at, e.stalled = time.Now(), r.stalls.after(time.Time{})
	return e
}

// rates returns the share of a core used and wanted, and the wake-ups a second, since an earlier reading.
func (e effort) rates(before effort) (used, wanted, wakeups float64) {
	u, elapsed := e.since(before.usage), max(e.at.Sub(before.at)-(e.stalled-before.stalled), tick).Seconds()
	return u.cpu.Seconds() / elapsed, (u.cpu + u.waiting).Seconds() / elapsed, float64(u.wakeups) / elapsed
}

func (e effort) suspicious(before effort) bool {
	used, _, wakeups := e.rates(before)
	return used >= busyShare || wakeups >= busyWakeups || !maps.Equal(e.reconciles, before.reconciles)
}

// spins reports whether the operator wants a core for itself. On a busy machine it then mostly waits,
// but so does one that often wakes for a moment.
func (e effort) spins(before effort) bool {
	used, wanted, wakeups := e.rates(before)
	return wanted >= spinningShare && (used >= 2*busyShare || used >= busyShare && used/wakeups > 60e-6)
}

// judgeEffort flags work at rest that no request accounts for.
func (r *run) judgeEffort(ctx context.Context, before effort) error {
	if err := r.pause(ctx, effortWindow-r.since(before.at)); err != nil {
		return err
	}
	after, requests := r.sampleEffort(ctx), 0
	for _, t := range r.snapshot().requests {
		requests += t.n
	}
	elapsed := after.at.Sub(before.at).Seconds()
	if float64(requests) > 2*elapsed {
		return nil // the proxy sees this one
	}
	subject := []write{{object: r.parents()[0].ref, writer: r.report.Subject, count: 1}}
	objects := float64(max(len(r.parents()), 1))
	for _, controller := range slices.Sorted(maps.Keys(before.reconciles)) {
		passes := after.reconciles[controller] - before.reconciles[controller]
		if passes/elapsed > maxReconcileRate*objects && passes > float64(2*requests) {
			subject[0].count = int(passes)
			r.find(diagnose.NoBackoff, diagnose.Error, subject, fmt.Sprintf(
				"The controller %q ran %.0f passes in %.1fs with no new input. They only read its cache or call other services.",
				controller, passes, elapsed))
			return nil
		}
	}
	if after.spins(before) {
		// A runtime that warms up, or a key that is being generated, comes to an end.
		if err := r.pause(ctx, effortWindow); err != nil {
			return err
		}
		before, after = after, r.sampleEffort(ctx)
	}
	used, _, wakeups := after.rates(before)
	evidence := fmt.Sprintf("With no new input and next to no requests, the operator used %.0f%% of a core and woke "+
		"%.0f times a second.", 100*used, wakeups)
	switch {
	case after.spins(before):
		r.spinning = true
		r.find(diagnose.NoBackoff, diagnose.Error, subject, evidence+" It spins on its cache or on another service.")
	case used >= busyShare || wakeups >= busyWakeups:
		r.find(diagnose.NoBackoff, diagnose.Warning, subject,
			evidence+" It may be polling its cache or another service; --metrics-url would tell.")
	}
	return nil
}

var reconcileTotal = regexp.MustCompile(`^controller_runtime_reconcile_total\{.*?controller="([^"]*)".*\} (\S+)`)

// scrape reads controller-runtime's count of passes.
func scrape(ctx context.Context, address string) (map[string]float64, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	// A manager's metrics have a self-signed certificate, which on loopback nobody else can present.
	local := req.URL.Hostname() == "localhost" || net.ParseIP(req.URL.Hostname()).IsLoopback()
	client := http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: local}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // without the address, which may hold a password
	} else if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("status %d", resp.StatusCode)
	}
	passes := map[string]float64{}
	lines := bufio.NewScanner(io.LimitReader(resp.Body, 64<<20))
	for lines.Scan() {
		if m := reconcileTotal.FindStringSubmatch(lines.Text()); m != nil {
			n, _ := strconv.ParseFloat(m[2], 64) // a value that is no number counts nothing
			passes[m[1]] += n
		}
	}
	if len(passes) == 0 && lines.Err() == nil {
		return nil, errors.New("they have no controller_runtime_reconcile_total")
	}
	return passes, lines.Err()
}
