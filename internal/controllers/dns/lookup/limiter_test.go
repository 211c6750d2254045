package lookup_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/settle/settle/internal/controllers/dns/lookup"
	"github.com/settle/settle/settletest"
)

func TestSilentDiscoveriesShareOneLimit(t *testing.T) {
	t.Run("one tenant", func(t *testing.T) { expectOpenQuestions(t, 1, 40) })
	t.Run("200 tenants", func(t *testing.T) { expectOpenQuestions(t, 200, 100) })
}

func expectOpenQuestions(t *testing.T, tenants int, want int64) {
	t.Helper()
	// Each question that is held has a socket open.
	var held, neverBegan atomic.Int64
	release := make(chan struct{})
	resolver := serve(t, func(q dns.Question, reply *dns.Msg) *dns.Msg {
		if strings.HasSuffix(q.Name, "silent.test.") {
			held.Add(1)
			<-release
			reply.Rcode = dns.RcodeServerFailure
		}
		return reply
	})
	resolver.Timeout = time.Hour
	limiter := lookup.NewLimiter()
	waiting, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	defer close(release)
	for i := range 200 {
		go func() {
			_, err := limiter.Discover(waiting, resolver, fmt.Sprint(i%tenants), fmt.Sprintf("%d.silent.test", i))
			if err != nil && strings.Contains(err.Error(), "yet to begin") {
				neverBegan.Add(1)
			}
		}()
	}
	settletest.Eventually(t, reaches("open questions", &held, want))
	if tenants == 1 {
		if _, err := limiter.Discover(t.Context(), resolver, "other", "e.test"); err != nil {
			t.Errorf("another tenant's discovery: %v", err)
		}
	}
	giveUp()
	settletest.Eventually(t, reaches("discoveries that never began", &neverBegan, 200-want/10))
	if got := held.Load(); got != want {
		t.Errorf("%d questions are open, want %d", got, want)
	}
}

func reaches(what string, count *atomic.Int64, want int64) func() error {
	return func() error {
		if got := count.Load(); got < want {
			return fmt.Errorf("%d %s, want %d", got, what, want)
		}
		return nil
	}
}
