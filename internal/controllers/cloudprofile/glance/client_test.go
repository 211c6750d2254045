package glance_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance/glancetest"
)

func TestABadQuerySendsNothing(t *testing.T) {
	cloud := glancetest.NewFake(t, one)
	for want, spoil := range map[string]func(*glance.Query){
		"the region is empty":              func(q *glance.Query) { q.Region = "" },
		`visibility "Public" is not one`:   func(q *glance.Query) { q.Visibility = "Public" },
		"the password is empty":            func(q *glance.Query) { q.Password = "" },
		"project's domain name is empty":   func(q *glance.Query) { q.ProjectDomainName = "" },
		"credential's secret is empty":     func(q *glance.Query) { q.ApplicationCredentialID = "id" },
		"credential's ID is empty":         func(q *glance.Query) { q.ApplicationCredentialSecret = "secret" },
		"must have the form https://host[": func(q *glance.Query) { q.AuthURL = strings.TrimPrefix(q.AuthURL, "http://") },
		"without a user name": func(q *glance.Query) {
			q.AuthURL = strings.Replace(q.AuthURL, "//", "//me:"+glancetest.Password+"@", 1)
		},
	} {
		q := cloud.Query(one)
		spoil(&q)
		glancetest.WantError(t, glance.NewClient(), q, want)
	}
	glancetest.WantCounts(t, cloud, glancetest.Counts{})
}

func TestAuthURLSpellings(t *testing.T) {
	cloud := threeImages(t)
	q := cloud.Query(one)
	root := strings.TrimSuffix(q.AuthURL, "/v3")
	for _, q.AuthURL = range []string{root, root + "/", root + "/v3/"} {
		glancetest.WantNames(t, glancetest.MustList(t, glance.NewClient(), q), "a b c")
	}
}

func TestSecretsAreNeverPrinted(t *testing.T) {
	for _, credentials := range []glance.Credentials{
		{Username: "someone", Password: "hush"},
		{ApplicationCredentialID: "someone", ApplicationCredentialSecret: "hush"},
	} {
		q := glance.Query{AuthURL: "https://keystone.test/v3", Region: one, Credentials: credentials}
		for _, value := range []any{q, &q, credentials, []glance.Query{q}} {
			encoded, err := json.Marshal(value)
			if err != nil {
				t.Fatal(err)
			}
			got := fmt.Sprintf("%v %+[1]v %#[1]v %[1]q %s", value, encoded)
			if strings.Contains(got, "hush") || !strings.Contains(got, "someone") {
				t.Errorf("got %s, want who logs in and no secret", got)
			}
		}
	}
}

func TestTokensAreRenewed(t *testing.T) {
	cloud, client := threeImages(t), glance.NewClient()
	var elapsed time.Duration
	client.SetClock(func() time.Time { return time.Now().Add(elapsed) })
	poll := func(when string, wantLogins int) {
		t.Helper()
		cloud.ResetCounts()
		glancetest.WantNames(t, glancetest.MustList(t, client, cloud.Query(one)), "a b c")
		if got := cloud.Counts().Logins; got != wantLogins {
			t.Errorf("%s: got %d logins, want %d", when, got, wantLogins)
		}
	}
	failOnce := func() {
		cloud.Fail(one, glancetest.Status(404))
		if _, err := client.List(t.Context(), cloud.Query(one)); err == nil {
			t.Error("got no error")
		}
		cloud.Fail(one, nil)
	}

	poll("at first", 1)
	cloud.RevokeTokens()
	poll("after a revocation", 1)
	failOnce()
	poll("after a failure with a fresh catalog", 0)
	elapsed = 30 * time.Minute
	poll("halfway through the token's life", 0)
	failOnce()
	poll("after a failure with an old catalog", 1)
	elapsed = glancetest.TokenLifetime - 30*time.Second
	poll("just before the token expires", 1)
}

func regions(n int) []string {
	var all []string
	for i := range n {
		all = append(all, fmt.Sprintf("region-%d", i))
	}
	return all
}

func TestRegionsBehindOneKeystoneShareALogin(t *testing.T) {
	cloud, client := glancetest.NewFake(t, regions(20)...), glance.NewClient()
	pollAll := func() {
		var wg sync.WaitGroup
		for _, region := range cloud.Regions {
			q := cloud.Query(region)
			q.AuthURL = cloud.Query("global").AuthURL
			wg.Go(func() {
				if _, err := client.List(t.Context(), q); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
	}
	pollAll()
	glancetest.WantCounts(t, cloud, glancetest.Counts{Logins: 1, Listings: 20, Pages: 20})
	cloud.RevokeTokens()
	pollAll()
	if got := cloud.Counts().Logins; got != 2 {
		t.Errorf("got %d logins in all after a revocation, want 2", got)
	}
}

func TestParallelIsReachedAndNotExceeded(t *testing.T) {
	for parallel, want := range map[int]int32{-1: 8, 0: 8, 1: 1, 3: 3} {
		cloud, client := glancetest.NewFake(t, regions(20)...), glance.NewClient()
		client.SetTimes(0, time.Hour)
		var (
			running atomic.Int32
			full    = make(chan struct{})
			fill    = sync.OnceFunc(func() { close(full) })
			wg      sync.WaitGroup
		)
		cloud.SetLatency(time.Millisecond)
		for _, region := range cloud.Regions {
			cloud.Fail(region, func(_ http.ResponseWriter, r *http.Request) bool {
				defer running.Add(-1)
				if n := running.Add(1); n > want {
					t.Errorf("Parallel %d: %d queries run at once", parallel, n)
				} else if n == want {
					time.AfterFunc(20*time.Millisecond, fill) // leaves time for one too many
				}
				select {
				case <-full:
				case <-r.Context().Done():
				}
				return false
			})
			q := cloud.Query(region)
			q.Parallel = parallel
			wg.Go(func() {
				if _, err := client.List(t.Context(), q); err != nil {
					t.Errorf("Parallel %d: %v", parallel, err)
				}
			})
		}
		wg.Wait()
	}
}

func TestAHangingRegionDoesNotStarveTheRest(t *testing.T) {
	cloud, client := glancetest.NewFake(t, one, two), glance.NewClient()
	client.SetTimes(time.Hour, 10*time.Millisecond)
	hanging := make(chan struct{})
	cloud.Fail(one, func(w http.ResponseWriter, r *http.Request) bool {
		close(hanging)
		return glancetest.Hang(w, r)
	})
	stuck, healthy := cloud.Query(one), cloud.Query(two)
	stuck.Parallel, healthy.Parallel = 1, 1
	go func() { _, _ = client.List(t.Context(), stuck) }()
	<-hanging

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := client.List(ctx, healthy); err != nil {
		t.Error(err)
	}
}
