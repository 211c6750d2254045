package forge_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/settle/settle/internal/controllers/provider/forge"
	"github.com/settle/settle/internal/controllers/provider/forge/forgetest"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/remote/httpx"
)

const metadata = `releaseSeries: [{major: 0, minor: 1, contract: v1beta1}, {major: 0, minor: 2, contract: v1beta2}, ` +
	`{major: 0, minor: 3, contract: v2}]`

func complete(tag string) forgetest.Release {
	return forgetest.Release{
		Tag: tag, Files: map[string]string{"metadata.yaml": metadata, "components.yaml": "components of " + tag},
	}
}

func download(
	t *testing.T, s *forgetest.Server, url, version string, variables map[string]string,
) (release.Release, error) {
	t.Helper()
	source, err := forge.Parse(url, variables)
	if err != nil {
		return release.Release{}, err
	}
	return source.Download(t.Context(), s.Transport, release.Wanted{Version: version})
}

func TestURLs(t *testing.T) {
	s := forgetest.Start(t)
	s.Publish(complete("v0.1.0"))
	s.Publish(complete("v0.2.0"))
	const repo = "https://github.com/acme/demo/"
	for _, c := range []struct{ url, version, want string }{
		{forgetest.GitHubURL, "", "components of v0.2.0"},
		{forgetest.GitHubURL, "v0.1.0", "components of v0.1.0"},
		{repo + "releases/v0.1.0/components.yaml", "", "components of v0.1.0"},
		{repo + "releases/v0.1.0/components.yaml", "v0.2.0", "components of v0.2.0"},
		{repo + "releases/download/v0.1.0/components.yaml", "", "components of v0.1.0"},
		{repo + "releases/latest/download/components.yaml", "", "components of v0.2.0"},
		{forgetest.GitLabURL, "", "components of v0.1.0"},
		{forgetest.GitLabURL, "v0.2.0", "components of v0.2.0"},
		{forgetest.WebURL, "", "components of v0.1.0"},
		{forgetest.WebURL, "v0.2.0", "components of v0.2.0"},
		{"https://files.example.com/demo/latest/components.yaml", "v0.2.0", "components of v0.2.0"},

		{forgetest.GitHubURL, "v0.9.0", "metadata.yaml of v0.9.0: the release was not found"},
		{repo + "releases/latest/typo.yaml", "v0.1.0", "typo.yaml of v0.1.0: not found among the release's assets"},
		{forgetest.GitLabURL, "v0.9.0", "metadata.yaml of v0.9.0: not found"},
		{repo + "releases", "", "a GitHub URL must be like"},
		{"https://gitlab-eu.example.com/acme/demo", "", "a GitLab URL must be like"},
		{"https://files.example.com/demo/", "", "must name the components file"},
		{"https://files.example.com/demo/latest/components.yaml", "", "set spec.version"},
		{"https://files.example.com/components.yaml", "", "set spec.version"},
		{"https://files.example.com/demo-0.1.0/components.yaml", "v0.2.0", "names the version 0.1.0"},
		{forgetest.WebURL, "v0.9.0", "/demo/v0.9.0/metadata.yaml: not found"},
		{"http://github.com/acme/demo/releases/latest/components.yaml", "", "must begin with https://"},
		{"https://me:secret@github.com/acme/demo/releases/latest/components.yaml", "", "must have no credentials"},
	} {
		r, err := download(t, s, c.url, c.version, nil)
		got := fmt.Sprintf("%s %v", r.Components, err)
		if !strings.Contains(got, c.want) || strings.Contains(got, "me:secret") {
			t.Errorf("%s at %q: got %s, want %s", c.url, c.version, got, c.want)
		}
	}
}

func TestLatestIsTheBestReleaseOnAnyPage(t *testing.T) {
	s := forgetest.Start(t)
	s.Publish(complete("v0.2.10")) // the oldest, so on the last page
	for i := range 220 {
		s.Publish(complete(fmt.Sprintf("v0.1.%d", i)))
	}
	draft := complete("v0.2.11")
	draft.Draft = true
	for _, worse := range []forgetest.Release{
		complete("v0.2.9"), draft, complete("v0.2.12-rc.1"), complete("v0.3.0"), {Tag: "v0.3.1"}, complete("nightly"),
	} {
		s.Publish(worse)
	}
	if r, err := download(t, s, forgetest.GitHubURL, "", nil); err != nil || r.Version != "v0.2.10" {
		t.Errorf("got %s, %v", r.Version, err)
	}
}

func TestAPublicReleaseCostsNoAPIRequest(t *testing.T) {
	s := forgetest.Start(t)
	s.Publish(complete("v0.1.0"))
	if _, err := download(t, s, forgetest.GitHubURL, "v0.1.0", nil); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(s.TakeRequests()); strings.Contains(got, "api.github.com") {
		t.Error(got)
	}
}

func TestLatestHeedsTheCoresContract(t *testing.T) {
	s := forgetest.Start(t)
	source, _ := forge.Parse(forgetest.GitHubURL, nil)
	s.Publish(complete("v0.2.0"))
	old := release.Wanted{Core: "v1beta1"}
	_, err := source.Download(t.Context(), s.Transport, old)
	if !strings.Contains(fmt.Sprint(err), "the core provider needs") {
		t.Errorf("got %v", err)
	}
	s.Publish(complete("v0.1.7"))
	if r, err := source.Download(t.Context(), s.Transport, old); r.Version != "v0.1.7" {
		t.Errorf("got %s, %v", r.Version, err)
	}
}

func TestAPublicReleaseNeedsNoTokenThatIsAccepted(t *testing.T) {
	s := forgetest.Start(t)
	s.Publish(complete("v0.1.0"))
	s.Publish(forgetest.Release{Tag: "v0.1.1"})
	for _, token := range []string{forgetest.UnauthorizedForOrganization, "expired"} {
		for _, version := range []string{"v0.1.0", ""} {
			r, err := download(t, s, forgetest.GitHubURL, version, map[string]string{"github-token": token})
			if r.Version != "v0.1.0" || err != nil {
				t.Errorf("%q with the token %s: got %s, %v", version, token, r.Version, err)
			}
		}
	}
	s.MakePrivate("right")
	_, err := download(t, s, forgetest.GitHubURL, "", map[string]string{
		"github-token": forgetest.UnauthorizedForOrganization,
	})
	if !strings.Contains(fmt.Sprint(err), "403 Forbidden") {
		t.Errorf("for a private one: got %v", err)
	}
}

func TestAWebServerIsAskedBesideTheComponentsWithNoToken(t *testing.T) {
	tokens := map[string]string{"github-token": "a", "gitlab-access-token": "b"}
	for url, want := range map[string]string{
		"https://files.example.com/all.yaml":       "/metadata.yaml /all.yaml",
		"https://files.example.com/a%20b/all.yaml": "/a%20b/metadata.yaml /a%20b/all.yaml",
		"https://files.example.com/v9.0.0/v0.1.0/out/all": "/v9.0.0/v0.2.0/out/metadata.yaml " +
			"/v9.0.0/v0.2.0/out/all",
		"https://gitlab.example.com/acme/demo/-/raw/v0.1.0/all.yml": "/acme/demo/-/raw/v0.2.0/metadata.yaml " +
			"/acme/demo/-/raw/v0.2.0/all.yml",
	} {
		s := forgetest.Start(t)
		s.Fail(func(http.ResponseWriter, *http.Request) {})
		_, err := download(t, s, url, "v0.2.0", tokens)
		var got []string
		for _, r := range s.TakeRequests() {
			got = append(got, r.Path+r.Authorization)
		}
		if strings.Join(got, " ") != want || err != nil {
			t.Errorf("%s: got %s, %v", url, got, err)
		}
	}
}

func TestATokenGoesOnlyToItsHost(t *testing.T) {
	for _, c := range []struct{ url, variable, other, host string }{
		{forgetest.GitHubURL, "github-token", "gitlab-access-token", "api.github.com"},
		{forgetest.GitLabURL, "gitlab-access-token", "github-token", "gitlab.example.com"},
	} {
		s := forgetest.Start(t)
		s.Publish(complete("v0.1.0"))
		s.MakePrivate("right")
		for _, variables := range []map[string]string{{c.other: "right"}, {c.variable: "wrong"}} {
			_, err := download(t, s, c.url, "v0.1.0", variables)
			if err == nil || !strings.Contains(err.Error(), c.variable) ||
				errors.Is(err, forge.ErrGitHubToken) != (variables["github-token"] == "wrong") {
				t.Errorf("with %v: %v", variables, err)
			}
		}
		s.TakeRequests()
		right := map[string]string{c.variable: "right"}
		if _, err := download(t, s, c.url, "", right); err != nil {
			t.Error(err)
		}
		s.Fail(func(w http.ResponseWriter, r *http.Request) {
			if r.Host == c.host {
				http.Redirect(w, r, "https://sub."+c.host, http.StatusFound)
			}
		})
		_, _ = download(t, s, c.url, "v0.1.0", right)
		for _, r := range s.TakeRequests() {
			if (r.Authorization != "") != (r.Host == c.host) {
				t.Errorf("%s got the authorization %q", r.Host, r.Authorization)
			}
		}
	}
}

func TestAFaultIsNamedTheSameEachTime(t *testing.T) {
	answer := func(code int, headers ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			for i := 0; i < len(headers); i += 2 {
				w.Header().Set(headers[i], headers[i+1])
			}
			w.WriteHeader(code)
			fmt.Fprint(w, "[]")
		}
	}
	const date, inTenMinutes = "Thu, 01 Jan 2026 00:00:00 GMT", "1767226200"
	for _, c := range []struct {
		url   string
		fault http.HandlerFunc
		want  string
		pause time.Duration
	}{
		{forgetest.GitHubURL, forgetest.GitHubRateLimit(20 * time.Minute), "rate limit", 20 * time.Minute},
		{forgetest.GitHubURL, answer(403, "Retry-After", "90"), "rate limit", 90 * time.Second},
		{forgetest.GitHubURL, answer(429), "rate limit", time.Minute},
		{forgetest.GitHubURL, answer(403), "403 Forbidden", time.Minute},
		{forgetest.GitLabURL, answer(429, "Date", date, "RateLimit-Remaining", "0", "RateLimit-Reset", inTenMinutes),
			"rate limit", 10 * time.Minute},
		{forgetest.GitLabURL, answer(502), "502 Bad Gateway", 0},
		{forgetest.GitHubURL, answer(200, "Link", `<https://elsewhere.test/2>; rel="next"`),
			"next page leaves api.github.com", 0},
		{forgetest.GitHubURL, answer(200, "Link", `<https://api.github.com/again>; rel="next"`), "more than 100 pages", 0},
		{forgetest.GitHubURL, answer(200), "no recent release", 0},
		{forgetest.GitLabURL, answer(302, "Location", "http://gitlab.example.com/"), "away from https", 0},
		{forgetest.GitLabURL, answer(302, "Location", "/again"), "too many redirects", 0},
		{forgetest.GitLabURL, answer(200, "Content-Length", "1000"), "connection was cut", 0},
		{forgetest.GitLabURL, answer(200, "Content-Length", "9999999999"), "larger than 256 KiB", 0},
		{forgetest.GitLabURL, func(w http.ResponseWriter, r *http.Request) {
			for err := error(nil); err == nil && strings.HasSuffix(r.URL.Path, "components.yaml"); {
				_, err = w.Write(make([]byte, 1<<20))
			}
		}, "larger than 32 MiB", 0},
	} {
		s := forgetest.Start(t)
		s.Fail(c.fault)
		_, first := download(t, s, c.url, "", nil)
		_, err := download(t, s, c.url, "", nil)
		if err == nil || first.Error() != err.Error() || !strings.Contains(err.Error(), c.want) ||
			httpx.RetryAfter(err) != c.pause {
			t.Errorf("got %v, then %v with a pause of %v; want %q and %v", first, err, httpx.RetryAfter(err), c.want, c.pause)
		}
	}
}
