package fence

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// slowLock stores a record at once, and replies after a delay.
type slowLock struct {
	resourcelock.Interface
	record resourcelock.LeaderElectionRecord
	delay  time.Duration
}

func (*slowLock) Identity() string { return "us" }

func (l *slowLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &l.record, nil, nil
}

func (l *slowLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	l.record = record
	time.Sleep(l.delay)
	return nil
}

func heldBy(holder string) resourcelock.LeaderElectionRecord {
	return resourcelock.LeaderElectionRecord{HolderIdentity: holder, LeaseDurationSeconds: 15}
}

func TestWhenTheFenceCloses(t *testing.T) {
	errRestored := errors.New("restored")
	renew := func(l *lease) { _ = l.Update(context.Background(), heldBy("us")) }
	release := func(l *lease) { _ = l.Update(context.Background(), heldBy("")) }
	for rule, c := range map[string]struct {
		events func(*lease, *slowLock)
		want   error
		holder string
	}{
		"a standby may write": {func(l *lease, stored *slowLock) {
			stored.record = heldBy("them")
			_, _, _ = l.Get(context.Background())
			time.Sleep(time.Hour)
		}, nil, "them"},
		"renewals keep it open": {func(l *lease, _ *slowLock) {
			for range 10 {
				renew(l)
				time.Sleep(12 * time.Second)
			}
		}, nil, "us"},
		"time counts from the request, not from the reply": {func(l *lease, stored *slowLock) {
			stored.delay = 4 * time.Second
			renew(l)
			time.Sleep(9 * time.Second)
		}, errExpired, "us"},
		"a late reply does not open it": {func(l *lease, stored *slowLock) {
			renew(l)
			time.Sleep(10 * time.Second)
			stored.delay = 4 * time.Second
			renew(l)
		}, errExpired, "us"},
		"an expired Lease is not taken back": {func(l *lease, stored *slowLock) {
			renew(l)
			time.Sleep(time.Minute)
			stored.record = heldBy("")
			renew(l)
		}, errExpired, ""},
		"a successor's Lease is not released": {func(l *lease, stored *slowLock) {
			renew(l)
			stored.record = heldBy("them")
			_, _, _ = l.Get(context.Background())
			release(l)
		}, errTaken, "them"},
		"nothing is written after a release": {func(l *lease, _ *slowLock) {
			renew(l)
			release(l)
		}, errReleased, ""},
		"after a restore the Lease is still released": {func(l *lease, _ *slowLock) {
			renew(l)
			l.fence.Close(errRestored)
			release(l)
		}, errRestored, ""},
	} {
		t.Run(rule, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, stored := newFence(nil), &slowLock{}
				f.lease = &lease{Interface: stored, fence: f}
				c.events(f.lease, stored)
				synctest.Wait()
				// What stops the manager must not depend on somebody trying a write.
				if got := context.Cause(f.closed); !errors.Is(got, c.want) || !errors.Is(f.Check(), c.want) {
					t.Errorf("want %v, got %v", c.want, got)
				}
				if got := stored.record.HolderIdentity; got != c.holder {
					t.Errorf("want the holder %q, got %q", c.holder, got)
				}
			})
		})
	}
}

// endingWatch answers with a body that ends after a while, or, if that is zero, not at all.
type endingWatch struct {
	after time.Duration
	err   error
}

func (w endingWatch) RoundTrip(*http.Request) (*http.Response, error) {
	if w.after == 0 {
		return nil, w.err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(w)}, nil
}

func (w endingWatch) Read([]byte) (int, error) {
	time.Sleep(w.after)
	return 0, w.err
}

func TestOnlyAWatchThatHasRunForItsTimeIsResumed(t *testing.T) {
	const informer = "watch=true&timeoutSeconds=300"
	for name, c := range map[string]struct {
		query   string
		timeout time.Duration
		end     endingWatch
		want    error
	}{
		"the server's timeout": {informer, 0, endingWatch{300 * time.Second, io.EOF}, io.EOF},
		"the client's timeout": {informer, time.Minute, endingWatch{time.Minute, context.DeadlineExceeded},
			context.DeadlineExceeded},
		"a server that shut down": {informer, 0, endingWatch{time.Minute, io.EOF}, errBroken},
		"a crash at the timeout":  {informer, 0, endingWatch{300 * time.Second, io.ErrUnexpectedEOF}, errBroken},
		"a process that slept":    {informer, 0, endingWatch{time.Hour, io.EOF}, errBroken},
		"no server to resume at":  {informer, 0, endingWatch{0, syscall.ECONNREFUSED}, errBroken},
		"no server to list at": {informer + "&sendInitialEvents=true", 0, endingWatch{0, syscall.ECONNREFUSED},
			syscall.ECONNREFUSED},
		"a list": {"timeoutSeconds=300", 0, endingWatch{time.Second, io.EOF}, io.EOF},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fenced := newFence(nil).wrap(&http.Client{Transport: c.end, Timeout: c.timeout})
				resp, err := fenced.RoundTrip(httptest.NewRequest(http.MethodGet, "/api/v1/pods?"+c.query, nil))
				if err == nil {
					defer resp.Body.Close()
					_, err = resp.Body.Read(make([]byte, 1))
				}
				if !errors.Is(err, c.want) {
					t.Errorf("want %v, got %v", c.want, err)
				}
			})
		})
	}
}
