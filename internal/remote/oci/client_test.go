package oci_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/settle/settle/internal/remote/httpx"
	"github.com/settle/settle/internal/remote/oci"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

const (
	name     = "os/image"
	tag      = "1000.0.0"
	password = "correct-horse"
)

var (
	basic  = ocitest.Options{Auth: ocitest.Basic, Username: "robot", Password: password}
	bearer = ocitest.Options{Auth: ocitest.Bearer, Username: "robot", Password: password}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, opts ocitest.Options) (*ocitest.Registry, *oci.Client) {
	t.Helper()
	r, err := ocitest.Start(opts)
	must(t, err)
	t.Cleanup(r.Close)
	must(t, r.PushImage(name, tag, ocitest.Image{}))
	return r, connect(t, r.Repository(name), 0)
}

func connect(t *testing.T, repo oci.Repository, timeout time.Duration) *oci.Client {
	t.Helper()
	c, err := oci.New(repo, oci.Options{RetryDelay: time.Microsecond, Timeout: timeout})
	must(t, err)
	return c
}

// wantListError lists twice, and wants exactly this cause both times.
func wantListError(t *testing.T, c *oci.Client, cause string) {
	t.Helper()
	for range 2 {
		tags, err := c.Tags(t.Context())
		if _, got, _ := strings.Cut(fmt.Sprint(err), name+": "); got != cause || tags != nil {
			t.Errorf("got %d tags and the error %q, want none and the cause %q", len(tags), fmt.Sprint(err), cause)
		}
	}
}

func only(kind ocitest.Kind, fault ocitest.Fault) func(ocitest.Request) ocitest.Fault {
	return func(req ocitest.Request) ocitest.Fault {
		if req.Kind == kind {
			return fault
		}
		return ocitest.Fault{}
	}
}

func answer(status int, body string, header ...string) ocitest.Fault {
	return ocitest.Fault{Handler: func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}}
}

func TestRepositoryHidesItsPassword(t *testing.T) {
	repo := oci.Repository{Registry: "registry.example", Name: name, Username: "robot", Password: password}
	encoded, err := json.Marshal(repo)
	must(t, err)
	pasted := oci.Repository{Registry: "robot:" + password + "@registry.example", Name: name}
	got := fmt.Sprintf("%v %+v %#v %s %v %v", repo, &repo, struct{ oci.Repository }{repo}, encoded, pasted,
		pasted.Validate())
	if strings.Contains(got, password) || !strings.HasPrefix(got, "registry.example/os/image ") {
		t.Errorf("printed %s", got)
	}
}

func TestNewRefusesBadInput(t *testing.T) {
	for want, repo := range map[string]oci.Repository{
		"without a scheme":    {Registry: "https://registry.example", Name: name},
		"must be host[:port]": {Name: name},
		"without credentials": {Registry: "a:b@registry.example", Name: name},
		"lower-case path":     {Registry: "registry.example", Name: "../OS"},
		"without a tag":       {Registry: "registry.example", Name: name + ":1"},
		"no PEM certificate":  {Registry: "registry.example", Name: name, CABundle: "LS0tLS1CRUdJTg=="},
	} {
		if _, err := oci.New(repo, oci.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestErrorsNameTheCauseAndAreStable(t *testing.T) {
	const cut = "the connection was cut before the answer was complete"
	echo := `{"errors":[{"code":"DENIED","message":"wrong password ` + password + `"}]}`
	for _, c := range []struct {
		kind  ocitest.Kind
		fault ocitest.Fault
		cause string
	}{
		{ocitest.List, ocitest.Fault{Status: 503}, "the registry answered 503 Service Unavailable"},
		{ocitest.List, answer(403, echo), "the registry answered 403 Forbidden (DENIED)"},
		{ocitest.List, answer(204, ""), "the registry answered 204 No Content"},
		{ocitest.List, ocitest.Fault{Cut: true}, cut},
		{ocitest.List, answer(307, "", "Location", "/v2/os/image/tags/list?signature="+password),
			"stopped after 10 redirects"},
		{ocitest.List, answer(307, "", "Location", "%zz"+password), "the server redirects to a malformed URL"},
		{ocitest.Token, ocitest.Fault{Status: 500}, "the token service answered 500 Internal Server Error"},
		{ocitest.Token, answer(403, echo), "the token service answered 403 Forbidden"},
		{ocitest.Token, answer(200, "<p>"), "the token service's answer is not a token"},
		{ocitest.Token, answer(200, "{}"), "empty token returned"},
		{ocitest.Token, answer(200, strings.Repeat(" ", 200<<10)), "the token service's answer is larger than 128 KiB"},
		{ocitest.Token, ocitest.Fault{Cut: true}, cut},
	} {
		for _, http2 := range []bool{false, true} {
			opts := bearer
			opts.TLS, opts.HTTP2 = http2, http2
			r, client := start(t, opts)
			r.SetFaults(only(c.kind, c.fault))
			wantListError(t, client, c.cause)
		}
	}
}

func TestAccessErrors(t *testing.T) {
	for who, opts := range map[string]ocitest.Options{"registry": basic, "token service": bearer} {
		r, _ := start(t, opts)
		repo := r.Repository(name)
		repo.Password = "wrong"
		wantListError(t, connect(t, repo, 0),
			"the "+who+" answered 401 Unauthorized; check the username, the password and their access to the repository")
		repo.Password = ""
		wantListError(t, connect(t, repo, 0), "the "+who+" answered 401 Unauthorized; it needs a username and a password")
	}
	_, anonymous := start(t, ocitest.Options{Auth: ocitest.Bearer})
	_, err := anonymous.Tags(t.Context())
	must(t, err)
}

func TestConnectionErrors(t *testing.T) {
	secure, _ := start(t, ocitest.Options{TLS: true})
	repo := secure.Repository(name)
	repo.CABundle = ""
	wantListError(t, connect(t, repo, 0),
		"the TLS certificate is signed by an unknown authority; a private one needs a CA bundle")
	repo = secure.Repository(name)
	repo.Registry = strings.Replace(repo.Registry, "127.0.0.1", "other.localhost", 1)
	wantListError(t, connect(t, repo, 0), "the TLS certificate is not valid for other.localhost")

	plain, client := start(t, ocitest.Options{})
	repo = plain.Repository(name)
	repo.PlainHTTP = false
	wantListError(t, connect(t, repo, 0), "the server does not speak TLS; it may serve plain HTTP")

	plain.Fail(ocitest.Fault{Hang: true})
	impatient := connect(t, plain.Repository(name), 20*time.Millisecond)
	wantListError(t, impatient, "timed out")
	if got := impatient.Requests(); got != 4 {
		t.Errorf("two listings that hang sent %d requests, want 4", got)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := client.Tags(ctx)
	if !errors.Is(err, context.DeadlineExceeded) || !strings.HasSuffix(err.Error(), ": timed out") {
		t.Errorf("past the deadline, got %v", err)
	}

	plain.Close()
	wantListError(t, client, "cannot connect: connection refused")
}

func TestRetries(t *testing.T) {
	date := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name     string
		fault    ocitest.Fault
		requests int
		after    time.Duration
	}{
		{"are bounded", ocitest.Fault{Status: 500}, 5, 0},
		{"cover the body", ocitest.Fault{Cut: true}, 5, 0},
		{"spare a refusal", ocitest.Fault{Status: 403}, 1, 0},
		{"leave a long pause to the caller", ocitest.Fault{Status: 429, RetryAfter: time.Minute}, 1, time.Minute},
		{"cap the pause", answer(429, "", "Retry-After", "99999999999999999999"), 1, time.Hour},
		{"ignore a nonsensical pause", answer(429, "", "Retry-After", "-1"), 5, 0},
		{"read a date by the server's clock", answer(503, "", "Date", date.Format(http.TimeFormat),
			"Retry-After", date.Add(time.Minute).Format(http.TimeFormat)), 1, time.Minute},
	} {
		r, client := start(t, ocitest.Options{})
		r.Fail(c.fault)
		_, err := client.Manifest(t.Context(), tag)
		if got := r.Counts().Total; err == nil || got != c.requests || httpx.RetryAfter(err) != c.after {
			t.Errorf("retries %s: got %d requests, Retry-After %s and error %v", c.name, got, httpx.RetryAfter(err), err)
		}
	}
}

func TestAShortRetryAfterIsWaitedOut(t *testing.T) {
	r, client := start(t, ocitest.Options{})
	r.SetFaults(func(ocitest.Request) ocitest.Fault {
		r.Heal()
		return ocitest.Fault{Status: 429, RetryAfter: time.Second}
	})
	began := time.Now()
	_, err := client.Tags(t.Context())
	must(t, err)
	if took := time.Since(began); took < time.Second || r.Counts().Total != 2 {
		t.Errorf("took %s and %d requests", took, r.Counts().Total)
	}
}

func TestCredentialsStayWithTheRegistry(t *testing.T) {
	var visits, leaks atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		visits.Add(1)
		if req.Header.Get("Authorization") != "" {
			leaks.Add(1)
		}
		if req.URL.Path == "/blob" {
			_, _ = w.Write([]byte("content"))
			return
		}
		answer(401, "", "WWW-Authenticate", `Bearer realm="http://`+req.Host+`/token"`).Handler(w, req)
	}))
	defer elsewhere.Close()
	secure := bearer
	secure.TLS = true

	for _, opts := range []ocitest.Options{basic, bearer, secure} {
		r, client := start(t, opts)
		visits.Store(0)
		r.SetFaults(only(ocitest.Blob, answer(307, "", "Location", elsewhere.URL+"/blob")))
		_, err := client.Blob(t.Context(), digest.FromString("content"), 100)
		must(t, err)

		r.SetFaults(only(ocitest.List, answer(307, "", "Location", elsewhere.URL+"/challenge")))
		if _, err := client.Tags(t.Context()); err == nil {
			t.Error("a challenge from another host was met")
		}

		otherScheme := map[bool]string{true: "http://", false: "https://"}[opts.TLS] + r.Host
		for _, link := range []string{elsewhere.URL, otherScheme} {
			r.SetFaults(only(ocitest.List, answer(200, `{"tags":["a"]}`, "Link", "<"+link+`/next>; rel="next"`)))
			wantListError(t, client, "the pages lead in a circle") // as the registry itself is asked again
		}

		if opts.TLS {
			r.SetFaults(only(ocitest.List, answer(401, "", "WWW-Authenticate", `Bearer realm="`+elsewhere.URL+`/token"`)))
			wantListError(t, client, "bearer realm uses http but registry was contacted over https")
		}
		if visits.Load() != 2 {
			t.Errorf("the other server had %d requests, want the 2 redirects", visits.Load())
		}

		if opts.Auth == ocitest.Bearer {
			r.ExpireTokens()
			r.SetFaults(only(ocitest.Token, answer(307, "", "Location", elsewhere.URL+"/token")))
			if _, err := client.Tags(t.Context()); err == nil {
				t.Error("got a token from nowhere")
			}
		}
	}
	if leaks.Load() != 0 {
		t.Errorf("%d requests carried credentials to another server", leaks.Load())
	}
}
