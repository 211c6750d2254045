package oci

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/settle/settle/internal/remote/httpx"
)

// workersPerRegistry is shared among the scans of a registry. More would only wait for its connections, each with a
// stack of its own. It is well over their number, so that a few scans that hang leave the others their speed.
const workersPerRegistry = 4 * httpx.MaxPerHost

// workers returns a function that says how many requests a scan of repo may have under way at the moment.
func (s *Scanner) workers(repo Repository) func() int {
	return func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		return min(s.opts.Parallel, max(workersPerRegistry/max(s.busy[repo.Registry], 1), 1))
	}
}

// inOrder runs do(0) to do(n-1) on several workers, starts no more after a failure, and returns the failure with the
// lowest index. Jobs start in order and run to their end, so that is the same one whatever the scheduling. The error
// carries the longest pause that any job was asked for.
func inOrder(ctx context.Context, n int, workers func() int, do func(i int) error) error {
	errs, ended := make([]error, n), make(chan error)
	for next, running, failed := 0, 0, false; running > 0 || next < n && !failed; {
		if failed || next == n || running >= workers() {
			err := <-ended
			running, failed = running-1, failed || err != nil
			continue
		}
		go func(i int) {
			errs[i] = ctx.Err()
			if errs[i] == nil {
				errs[i] = do(i)
			}
			ended <- errs[i]
		}(next)
		next, running = next+1, running+1
	}
	var pause time.Duration
	for _, err := range errs {
		pause = max(pause, httpx.RetryAfter(err))
	}
	return httpx.WithRetryAfter(cmp.Or(errs...), pause)
}

// newProgress reports the start of total jobs, if there are any, and returns a function to call as each one ends.
func newProgress(total int, report func(done, total int)) func() {
	if total > 0 {
		report(0, total)
	}
	var (
		mu   sync.Mutex
		done int
	)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		report(done, total)
	}
}
