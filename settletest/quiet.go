package settletest

import (
	"context"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A quiet window is counted in beats, not in seconds. A beat is a pause and a
// round trip to etcd through the API server, and it counts only if the client
// is idle, so the window stretches as the machine or the controller slows down.
const (
	beatPause     = 50 * time.Millisecond
	beatsInWindow = 20
	beatsAfterJob = 5 // the least that follow the client's last work
)

// Settle waits until the client has stopped writing and recording Events, and
// fails the test, listing the writes, if it never does. [Recorder.ExpectQuiet]
// judges what comes after. Settle does not reset the counts.
//
// It cannot know of work that waits on a timer or an outside service, so first
// wait with [Eventually] for the state that you expect.
func (r *Recorder) Settle(t testing.TB) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for {
		r.mu.Lock()
		r.settled = len(r.log)
		r.mu.Unlock()
		if len(r.listen(t, 0)) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still writing after %v; %s", Timeout, r.lastNoise())
		}
	}
}

// ExpectQuiet fails the test, listing the requests, if the client has tried a
// write or recorded an Event since the last [Recorder.Settle] or
// [Recorder.Reset], or does so while ExpectQuiet listens.
//
// It listens for a second on an idle machine and longer on a busy one. Time
// does not count while a request is open or, for a [Manager], while a
// controller is starting, is reconciling, or waits out a RequeueAfter of up to
// 3 seconds that followed a write. That covers each controller that is added to
// the manager; one that your own code starts or wraps shows only by its requests.
func (r *Recorder) ExpectQuiet(t testing.TB) {
	t.Helper()
	r.ExpectQuietFor(t, 0)
}

// ExpectQuietFor is [Recorder.ExpectQuiet], listening for at least d. Use it to
// outlast a controller's resync or polling interval.
func (r *Recorder) ExpectQuietFor(t testing.TB, d time.Duration) {
	t.Helper()
	if noise := r.listen(t, d); len(noise) > 0 {
		t.Fatalf("expected quiet, but saw %d writes and Events:%s", len(noise), noise)
	}
}

func isNoise(r Request) bool { return r.IsWrite() || r.isEvent() }

// listen returns the writes and Events since the client settled: as soon as
// there are some, or else after a full window.
func (r *Recorder) listen(t testing.TB, atLeast time.Duration) Requests {
	t.Helper()
	probe, err := corev1client.NewForConfig(r.admin)
	must(t, "connecting", err)

	r.mu.Lock()
	window := beatsInWindow + int(r.lag/beatPause)
	r.mu.Unlock()
	start := time.Now()
	for beats := 0; beats < window || time.Since(start) < atLeast; {
		time.Sleep(beatPause)
		ctx, cancel := context.WithTimeout(context.Background(), Timeout)
		// Only the time that it takes matters; a test may have stopped the server.
		_, _ = probe.Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		cancel()

		work, err := r.work() // before the log, so that a write at the end of the work is seen
		if noise := r.noise(); len(noise) > 0 {
			return noise
		}
		switch {
		case err != nil:
			t.Fatalf("cannot tell whether the client is quiet: %v", err)
		case work == "":
			beats++
		case time.Since(start) > atLeast+Timeout:
			t.Fatalf("cannot tell whether the client is quiet: after %v, %s; %s", Timeout, work, r.lastNoise())
		default:
			beats = min(beats, window-beatsAfterJob)
		}
	}
	return nil
}

func (r *Recorder) noise() Requests {
	r.mu.Lock()
	defer r.mu.Unlock()
	return snapshot(r.log[r.settled:]).Where(isNoise)
}

func (r *Recorder) lastNoise() string {
	all := r.Requests().Where(isNoise)
	return fmt.Sprintf("the last of %d writes and Events:%s", len(all), all[max(0, len(all)-10):])
}

// work says what the client is doing, or nothing if it is idle.
func (r *Recorder) work() (string, error) {
	if open := len(r.tap.Unanswered()); open > 0 {
		return fmt.Sprintf("%d requests have no response", open), nil
	}
	return r.busy()
}
