package httpx

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const latency = 50 * time.Millisecond

// server is a host in virtual time. It answers 429 to a request that allow refuses or that is for /refused, and
// never answers one for /hang.
type server struct {
	allow      func() bool
	retryAfter string
	hosts      table[host]

	mu                            sync.Mutex
	total, refused, running, peak int
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}
	s.mu.Lock()
	s.total++
	s.running++
	s.peak = max(s.peak, s.running)
	if req.URL.Path == "/refused" || s.allow != nil && !s.allow() {
		s.refused++
		resp.StatusCode = http.StatusTooManyRequests
		resp.Header.Set("Retry-After", s.retryAfter)
	}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running--
	}()
	if req.URL.Path == "/hang" {
		<-req.Context().Done()
	}
	time.Sleep(latency)
	return resp, req.Context().Err()
}

func (s *server) client() *Transport {
	return &Transport{
		hosts: &s.hosts, opts: Options{Base: s, Timeout: 20 * time.Second, RetryDelay: 50 * time.Millisecond},
	}
}

func get(ctx context.Context, client *Transport, address string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	resp, err := client.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(Status(resp.StatusCode))
	}
	return nil
}

// fetch has each of some new clients send requests on several workers. All must succeed.
func (s *server) fetch(t *testing.T, clients, workers, requests int) time.Duration {
	began := time.Now()
	var wg sync.WaitGroup
	for range clients {
		client, started := s.client(), new(atomic.Int64)
		for range workers {
			wg.Go(func() {
				for started.Add(1) <= int64(requests) {
					if err := get(t.Context(), client, "https://host.test"); err != nil {
						t.Error(err)
					}
				}
			})
		}
	}
	wg.Wait()
	return time.Since(began)
}

func tokenBucket(perSecond, burst float64) func() bool {
	tokens, last := burst, time.Now()
	return func() bool {
		tokens, last = min(tokens+time.Since(last).Seconds()*perSecond, burst), time.Now()
		if tokens < 1 {
			return false
		}
		tokens--
		return true
	}
}

// window allows 20 requests since the start of a window. If strict, those that it refuses count too.
func window(start func() time.Time, strict bool) func() bool {
	var seen []time.Time
	return func() bool {
		seen = slices.DeleteFunc(seen, start().After)
		allowed := len(seen) < 20
		if allowed || strict {
			seen = append(seen, time.Now())
		}
		return allowed
	}
}

func TestAHostThatAllowsTwentyASecondRefusesUnderATenth(t *testing.T) {
	t.Parallel()
	fixed := func() time.Time { return time.Now().Truncate(time.Second) }
	sliding := func() time.Time { return time.Now().Add(-time.Second) }
	limits := map[string]time.Duration{"": 2 * time.Minute, "1": 2 * time.Minute, "10": 10 * time.Minute}
	for name, limiter := range map[string]func() func() bool{
		"bucket of 1":    func() func() bool { return tokenBucket(20, 1) },
		"bucket of 20":   func() func() bool { return tokenBucket(20, 20) },
		"bucket of 40":   func() func() bool { return tokenBucket(20, 40) },
		"bucket of 100":  func() func() bool { return tokenBucket(20, 100) },
		"fixed window":   func() func() bool { return window(fixed, false) },
		"sliding window": func() func() bool { return window(sliding, false) },
		"strict window":  func() func() bool { return window(sliding, true) },
	} {
		for retryAfter := range limits {
			for _, load := range []struct{ clients, workers, requests int }{
				{1, 64, 1000}, {1, 64, 200}, {1, 2, 1000}, {200, 2, 5},
			} {
				if load.requests == 200 && (name == "bucket of 1" || name == "bucket of 100") {
					continue // they refuse a whole round, which only a longer sync makes up for
				}
				t.Run(fmt.Sprintf("%s, Retry-After %q, %+v", name, retryAfter, load), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						s := &server{allow: limiter(), retryAfter: retryAfter}
						took := s.fetch(t, load.clients, load.workers, load.requests)
						t.Logf("%d of %d refused in %s", s.refused, s.total, took)
						if limit := limits[retryAfter]; s.refused*10 >= s.total || took > limit {
							t.Errorf("want under a tenth, within %s", limit)
						}
					})
				})
			}
		}
	}
}

func TestAHostWithoutALimitIsNotSlowed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		if took := s.fetch(t, 1, 64, 1000); took != 17*latency {
			t.Errorf("1,000 requests took %s, want 17 round trips", took)
		}

		for range 3 {
			s.fetch(t, 1, 1, 2)
			if err := get(t.Context(), s.client(), "https://host.test/refused"); err == nil {
				t.Error("got no error")
			}
		}
		if took := s.fetch(t, 1, 64, 1000); took > time.Second+16*latency {
			t.Errorf("after refusals of one path they took %s", took)
		}

		dice := rand.New(rand.NewPCG(1, 2))
		s.allow = func() bool { return dice.IntN(50) > 0 }
		if took := s.fetch(t, 1, 64, 1000); took > 24*latency {
			t.Errorf("with %d stray refusals they took %s", s.refused, took)
		}

		s.allow = tokenBucket(20, 20)
		s.fetch(t, 1, 64, 100)
		s.allow = nil
		s.fetch(t, 1, 64, 2000)
		if took := s.fetch(t, 1, 64, 1000); took > 17*latency {
			t.Errorf("some time after a limit was lifted they took %s", took)
		}
	})
}

func TestWaitingIsNoTimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		client := s.client()
		client.opts.Timeout, client.opts.RetryDelay = 2*latency, 0
		var wg sync.WaitGroup
		for range 10 * MaxPerHost {
			wg.Go(func() {
				if err := get(t.Context(), client, "https://HOST.test:443"); err != nil {
					t.Error(err)
				}
			})
		}
		s.fetch(t, 200, 2, 2)
		wg.Wait()
		if s.peak != MaxPerHost {
			t.Errorf("%d requests ran at once", s.peak)
		}
	})
}

func TestNoClientStarvesAnother(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		path  string
		allow func() func() bool
		want  time.Duration
	}{
		"by requests that hang": {"/hang", func() func() bool { return nil }, 10 * latency},
		"by using up the pace":  {"/", func() func() bool { return tokenBucket(20, 20) }, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{allow: c.allow()}
				s.fetch(t, 2, 1, 1)
				ctx, cancel := context.WithCancel(t.Context())
				var wg sync.WaitGroup
				greedy := s.client()
				for range 200 {
					wg.Go(func() { _ = get(ctx, greedy, "https://host.test"+c.path) })
				}
				time.Sleep(2 * time.Second)
				if took := s.fetch(t, 1, 1, 10); took > c.want {
					t.Errorf("ten requests took %s, want at most %s", took, c.want)
				}
				cancel()
				wg.Wait()
				if h := s.hosts.get("host.test:443"); h.running+len(h.waiting)+len(h.clients) > 0 {
					t.Errorf("%d running, %d waiting and %d clients are left", h.running, len(h.waiting), len(h.clients))
				}
			})
		})
	}
}

func TestAClientThatIsRefusedForItsOwnSakeSlowsNoOther(t *testing.T) {
	t.Parallel()
	for _, retryAfter := range []string{"", "1", "5"} {
		for _, workers := range []int{1, 8, 64} {
			synctest.Test(t, func(t *testing.T) {
				s := &server{retryAfter: retryAfter}
				ctx, cancel := context.WithCancel(t.Context())
				var poller sync.WaitGroup
				poller.Go(func() {
					for overQuota := s.client(); ctx.Err() == nil; time.Sleep(time.Second) {
						_ = get(ctx, overQuota, "https://host.test/tags")
						var scan sync.WaitGroup
						for range workers {
							scan.Go(func() { _ = get(ctx, overQuota, "https://host.test/refused") })
						}
						scan.Wait()
					}
				})
				time.Sleep(200 * time.Millisecond)
				first := s.fetch(t, 1, 64, 1000)
				time.Sleep(time.Minute)
				later := s.fetch(t, 1, 64, 1000)
				cancel()
				poller.Wait()
				if first > 20*time.Second || later > 2*time.Second {
					t.Errorf("beside %d workers that get Retry-After %q, a sync took %s at first, and %s later",
						workers, retryAfter, first, later)
				}
			})
		}
	}
}

func TestAShortRetryAfterHoldsItsHostOnly(t *testing.T) {
	t.Parallel()
	for retryAfter, want := range map[string]time.Duration{"15": 15*time.Second + latency, "16": latency} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{retryAfter: retryAfter}
			s.allow = func() bool { return s.total > 1 }
			client := s.client()
			client.opts.RetryDelay = 0
			if err := get(t.Context(), client, "https://host.test"); err == nil {
				t.Error("a client without retries had one")
			}
			var wg sync.WaitGroup
			wg.Go(func() {
				if took := s.fetch(t, 1, 1, 1); took != want {
					t.Errorf("after Retry-After %s another client took %s, want %s", retryAfter, took, want)
				}
			})
			began := time.Now()
			if err := get(t.Context(), client, "https://other.test"); err != nil || time.Since(began) != latency {
				t.Errorf("another host took %s, with error %v", time.Since(began), err)
			}
			wg.Wait()
		})
	}
}

func TestALastingRefusalEndsSoon(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		s.allow = func() bool { return s.total <= 100 }
		s.fetch(t, 1, 64, 100)
		began, client := time.Now(), s.client()
		var wg sync.WaitGroup
		for range 64 {
			wg.Go(func() { _ = get(t.Context(), client, "https://host.test") })
		}
		wg.Wait()
		if took := time.Since(began); s.refused != 64*maxAttempts || took > 20*time.Second {
			t.Errorf("%d refusals took %s", s.refused, took)
		}
	})
}
