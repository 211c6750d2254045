package glance_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance/glancetest"
)

// threeImages returns a cloud whose listing takes two pages.
func threeImages(t *testing.T) *glancetest.Cloud {
	cloud := glancetest.NewFake(t, one)
	for _, name := range []string{"a", "b", "c"} {
		cloud.Upload(t, one, glancetest.Image{Name: name})
	}
	cloud.SetPageSize(2)
	return cloud
}

func TestAFaultGivesAStableErrorAndNoPartialList(t *testing.T) {
	for _, tc := range []struct {
		fault         glancetest.Fault
		listing, auth string
	}{
		{glancetest.Status(500), "500 Internal Server Error", "500 Internal Server Error"},
		{glancetest.Status(403), "403 Forbidden", "403 Forbidden"},
		{glancetest.Status(429), "429 Too Many Requests", "429 Too Many Requests"},
		{glancetest.Status(401), "Glance refuses a token", ""},
		{glancetest.Status(400), "images are being deleted", "400 Bad Request"},
		{glancetest.Status(204), "204 No Content", "204 No Content"},
		{glancetest.Cut, "the connection was cut", "the connection was cut"},
		{glancetest.Status(307, "Location", "?marker=again"), "redirects more than 5 times", "redirects more than 5 times"},
		{glancetest.Reply(`<html>`), "not the JSON", "200 OK"},
		{glancetest.Reply(`{"images": 3}`), "not the JSON", ""},
		{glancetest.Reply(`{}`), "no list of images", ""},
		{glancetest.Reply(`{"images": null}`), "no list of images", ""},
		{glancetest.Reply(`{"images": [{"id": "x"}]}`), "without an ID or a status", ""},
		{glancetest.Reply(`{"images": [{"status": "active", "id": "` + strings.Repeat("x", 1025) + `"}]}`),
			"longer than 1024 bytes", ""},
		{glancetest.Reply(`{"images": [], "next": "/v2/images?marker=x"}`), "in a circle", ""},
		{glancetest.Reply(`{"images": [], "next": "/v2/images"}`), "in a circle", ""},
		{glancetest.Reply(`{"images": [], "next": "%"}`), "not a usable URL", ""},
		{glancetest.Reply(strings.Repeat(" ", 32<<20+1)), "larger than 32 MiB", ""},
	} {
		t.Run(tc.listing, func(t *testing.T) {
			cloud, client := threeImages(t), glance.NewClient()
			if tc.auth != "" {
				cloud.FailLogin(one, tc.fault)
				glancetest.WantError(t, client, cloud.Query(one), tc.auth)
				cloud.FailLogin(one, nil)
			}
			cloud.Fail(one, glancetest.AfterFirstPage(tc.fault))
			glancetest.WantError(t, client, cloud.Query(one), tc.listing)
			cloud.Fail(one, nil)
			glancetest.WantNames(t, glancetest.MustList(t, client, cloud.Query(one)), "a b c")
		})
	}
}

func TestRetriesAreBounded(t *testing.T) {
	for _, tc := range []struct {
		rule  string
		fault glancetest.Fault
		want  glancetest.Counts
	}{
		{"a lost marker restarts three times", glancetest.AfterFirstPage(glancetest.Status(400)),
			glancetest.Counts{Logins: 1, Listings: 4, Pages: 8}},
		{"a 400 for the first page is final", glancetest.Status(400), glancetest.Counts{Logins: 1, Listings: 1, Pages: 1}},
		{"a 401 gets one new token", glancetest.Status(401), glancetest.Counts{Logins: 2, Listings: 2, Pages: 2}},
		{"a 429 is left to the caller", glancetest.Status(429), glancetest.Counts{Logins: 1, Listings: 1, Pages: 1}},
	} {
		t.Run(tc.rule, func(t *testing.T) {
			cloud := threeImages(t)
			cloud.Fail(one, tc.fault)
			if _, err := glance.NewClient().List(t.Context(), cloud.Query(one)); err == nil {
				t.Error("got no error")
			}
			glancetest.WantCounts(t, cloud, tc.want)
		})
	}
}

func TestListingLimits(t *testing.T) {
	cloud, client := threeImages(t), glance.NewClient()
	client.SetSizes(3, 2)
	glancetest.WantNames(t, glancetest.MustList(t, client, cloud.Query(one)), "a b c")
	client.SetSizes(2, 2)
	glancetest.WantError(t, client, cloud.Query(one), "more than 2 images")
	cloud.SetPageSize(1)
	client.SetSizes(3, 2)
	glancetest.WantError(t, client, cloud.Query(one), "more than 2 pages")
}

func TestOddPagesAreRead(t *testing.T) {
	cloud := glancetest.NewFake(t, one)
	cloud.Fail(one, func(w http.ResponseWriter, r *http.Request) bool {
		if query := r.URL.Query(); query.Get("status") != "active" || query.Get("visibility") != "public" {
			t.Errorf("the request %s has lost its filters", r.URL)
		}
		const a, b = `{"id": "1", "name": "a", "status": "active"}`, `{"id": "2", "name": "b", "status": "active"}`
		return glancetest.Reply(map[string]string{
			"":         `{"images": [` + b + `], "next": "/v2/images?marker=empty"}`,
			"empty":    `{"images": [], "next": "http://` + r.Host + `/v2/images?marker=repeated"}`,
			"repeated": `{"images": [` + b + `,` + a + `, {"id": "3", "name": null, "status": "queued"}]}`,
		}[r.URL.Query().Get("marker")])(w, r)
	})
	glancetest.WantNames(t, glancetest.MustList(t, glance.NewClient(), cloud.Query(one)), "a b")
}

func TestNothingGoesToAnotherHost(t *testing.T) {
	var reached atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	defer other.Close()
	cloud, client := threeImages(t), glance.NewClient()

	for _, code := range []int{302, 307, 308} {
		cloud.FailLogin(one, glancetest.Status(code, "Location", other.URL))
		glancetest.WantError(t, client, cloud.Query(one), "redirects to another host")
	}
	cloud.FailLogin(one, nil)
	cloud.Fail(one, glancetest.Status(302, "Location", other.URL))
	glancetest.WantError(t, client, cloud.Query(one), "redirects to another host")
	for _, root := range []string{other.URL, strings.TrimPrefix(other.URL, "http:")} {
		cloud.Fail(one, glancetest.Reply(`{"images": [], "next": "`+root+`/v2/images?marker=x"}`))
		glancetest.WantError(t, client, cloud.Query(one), "leads to another host")
	}
	if n := reached.Load(); n != 0 {
		t.Errorf("the other host got %d requests", n)
	}
}

func TestRedirectWithinTheHost(t *testing.T) {
	cloud := threeImages(t)
	cloud.FailLogin("old", glancetest.Status(307, "Location", cloud.Query(one).AuthURL+"/auth/tokens"))
	q := cloud.Query(one)
	q.AuthURL = cloud.Query("old").AuthURL
	glancetest.WantNames(t, glancetest.MustList(t, glance.NewClient(), q), "a b c")
}

func TestTLS(t *testing.T) {
	cloud, client := glancetest.NewFakeTLS(t, one), glance.NewClient()
	cloud.Upload(t, one, glancetest.Image{Name: "a"})
	q := cloud.Query(one)
	glancetest.WantNames(t, glancetest.MustList(t, client, q), "a")

	cloud.Fail(one, glancetest.Status(302, "Location", strings.Replace(q.AuthURL, "https:", "http:", 1)))
	glancetest.WantError(t, client, q, "from HTTPS to HTTP")
	q.CABundle = ""
	glancetest.WantError(t, client, q, "unknown authority")
	q.CABundle = "not a certificate"
	glancetest.WantError(t, client, q, "no PEM certificate")

	q = glancetest.NewFake(t, one).Query(one)
	q.AuthURL = strings.Replace(q.AuthURL, "http:", "https:", 1)
	glancetest.WantError(t, client, q, "does not speak TLS")
}

func TestRetryAfter(t *testing.T) {
	cloud := threeImages(t)
	for header, want := range map[string]time.Duration{
		"120":                  2 * time.Minute,
		"18446744073709551615": time.Hour,
		time.Now().Add(48 * time.Hour).UTC().Format(http.TimeFormat): time.Hour,
		time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat):     0,
		"soon": 0,
		"":     0,
	} {
		for _, fail := range []func(string, glancetest.Fault){cloud.Fail, cloud.FailLogin} {
			fail(one, glancetest.Status(429, "Retry-After", header))
			_, err := glance.NewClient().List(t.Context(), cloud.Query(one))
			fail(one, nil)

			var (
				got   time.Duration
				delay interface{ RetryAfter() time.Duration }
			)
			if errors.As(err, &delay) {
				got = delay.RetryAfter()
			}
			if got != want || !strings.HasSuffix(fmt.Sprint(err), ": 429 Too Many Requests") {
				t.Errorf("Retry-After %q gives %v and %q, want %v and the bare status", header, got, err, want)
			}
		}
	}
}

func TestTimeouts(t *testing.T) {
	cloud, client := threeImages(t), glance.NewClient()
	client.SetTimes(50*time.Millisecond, 0)
	cloud.FailLogin(one, glancetest.Hang)
	glancetest.WantError(t, client, cloud.Query(one), "timed out")

	// The limit covers the body too.
	cloud.FailLogin(one, func(w http.ResponseWriter, r *http.Request) bool {
		_ = http.NewResponseController(w).Flush()
		return glancetest.Hang(w, r)
	})
	glancetest.WantError(t, client, cloud.Query(one), "timed out")
}

func TestCancellationEndsAListing(t *testing.T) {
	cloud := threeImages(t)
	for _, fail := range []func(string, glancetest.Fault){cloud.Fail, cloud.FailLogin} {
		ctx, cancel := context.WithCancel(t.Context())
		fail(one, func(w http.ResponseWriter, r *http.Request) bool {
			cancel()
			return glancetest.Hang(w, r)
		})
		if _, err := glance.NewClient().List(ctx, cloud.Query(one)); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want a cancellation", err)
		}
	}
}
