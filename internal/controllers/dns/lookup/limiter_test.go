package lookup_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/settle/settle/internal/controllers/dns/lookup"
)

func TestSilentDiscoveriesShareOneLimit(t *testing.T) {
	for tenants, want := range map[int]int64{1: 40, 200: 100} {
		// Each question that is held has a socket open.
		var held atomic.Int64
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
		var group sync.WaitGroup
		var neverBegan atomic.Int64
		for i := range 200 {
			group.Go(func() {
				_, err := limiter.Discover(waiting, resolver, fmt.Sprint(i%tenants), fmt.Sprintf("%d.silent.test", i))
				if err == nil {
					t.Error("a silent resolver gave a result")
				} else if strings.Contains(err.Error(), "yet to begin") {
					neverBegan.Add(1)
				}
			})
		}
		for held.Load() < want {
			time.Sleep(time.Millisecond)
		}
		if tenants == 1 {
			if _, err := limiter.Discover(t.Context(), resolver, "other", "e.test"); err != nil {
				t.Errorf("another tenant's discovery: %v", err)
			}
		}
		giveUp()
		for neverBegan.Load() < 200-want/10 && held.Load() == want {
			time.Sleep(time.Millisecond)
		}
		if got := held.Load(); got != want {
			t.Errorf("%d tenants have %d questions open, want %d", tenants, got, want)
		}
		close(release)
		group.Wait()
	}
}
