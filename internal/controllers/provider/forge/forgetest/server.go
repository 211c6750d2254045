// Package forgetest stands in for GitHub, GitLab and a web server on loopback, with the replies
// that they document for releases and generic packages.
package forgetest

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// The hosts that the server plays, and a URL for a provider on each.
const (
	StorageHost = "objects.githubusercontent.com"
	GitHubURL   = "https://github.com/acme/demo/releases/latest/components.yaml"
	GitLabURL   = "https://gitlab.example.com/api/v4/projects/acme%2Fdemo/packages/generic/demo/v0.1.0/components.yaml"
	WebURL      = "https://files.example.com/demo/v0.1.0/components.yaml"
)

// UnauthorizedForOrganization is a valid token that lacks the organisation's SAML authorization.
const UnauthorizedForOrganization = "without-sso"

// A Release is a GitHub release, and a version of a GitLab package. Every project has them all.
type Release struct {
	Tag   string
	Draft bool
	Files map[string]string
}

// A Request is one that the server got.
type Request struct{ Host, Path, Authorization string }

// A Server answers for every host. Its methods are safe for concurrent use.
type Server struct {
	// Transport reaches the server, and nothing else, whatever the URL.
	Transport http.RoundTripper

	mu       sync.Mutex
	token    string
	releases []Release
	blobs    []string
	fault    http.HandlerFunc
	requests []Request
}

// Start starts a server, which stops when the test ends.
func Start(t testing.TB) *Server {
	s := &Server{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET github.com/{owner}/{repo}/releases/download/{tag}/{file}", s.publicLink)
	mux.HandleFunc("GET api.github.com/repos/{owner}/{repo}/releases", s.guarded(s.list))
	mux.HandleFunc("GET api.github.com/repos/{owner}/{repo}/releases/tags/{tag}", s.guarded(s.byTag))
	mux.HandleFunc("GET api.github.com/repos/{owner}/{repo}/releases/assets/{id}", s.guarded(s.asset))
	mux.HandleFunc("GET gitlab.example.com/api/v4/projects/{project}/packages/generic/{package}/{tag}/{file}",
		s.guarded(s.redirectToFile))
	mux.HandleFunc("GET files.example.com/demo/{tag}/{file}", s.redirectToFile)
	mux.HandleFunc("GET "+StorageHost+"/{id}", s.blob)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, Request{r.Host, r.URL.EscapedPath(), r.Header.Get("Authorization")})
		if s.fault != nil {
			s.fault(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.Transport = &http.Transport{
		TLSClientConfig: &tls.Config{
			RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs, ServerName: "example.com",
		},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}
	return s
}

// Publish adds a release, or replaces the one with its tag.
func (s *Server) Publish(r Release) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releases = slices.Insert(slices.DeleteFunc(s.releases, func(old Release) bool { return old.Tag == r.Tag }), 0, r)
}

// MakePrivate hides everything from requests without this token.
func (s *Server) MakePrivate(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = token
}

// Fail has fault answer every request. Nil ends that.
func (s *Server) Fail(fault http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// TakeRequests returns the requests since the last call.
func (s *Server) TakeRequests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.requests
	s.requests = nil
	return taken
}

// GitHubRateLimit is GitHub's answer while its primary rate limit is used up.
func GitHubRateLimit(resetIn time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		now := time.Now()
		w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(now.Add(resetIn).Unix(), 10))
		refuse(w, http.StatusForbidden, fmt.Sprintf("API rate limit exceeded. Request ID %d.", now.UnixNano()))
	}
}

func refuse(w http.ResponseWriter, code int, message string) {
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": message})
}

func (s *Server) guarded(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch given := r.Header.Get("Authorization"); {
		case given == "Bearer "+UnauthorizedForOrganization:
			w.Header().Set("X-GitHub-SSO", "required; url=https://github.com/orgs/acme/sso")
			refuse(w, http.StatusForbidden, "Resource protected by organization SAML enforcement.")
		case given != "" && given != "Bearer "+s.token:
			refuse(w, http.StatusUnauthorized, "Bad credentials")
		case given == "" && s.token != "":
			refuse(w, http.StatusNotFound, "Not Found") // neither service admits that a private project exists
		default:
			next(w, r)
		}
	}
}

func (s *Server) find(tag string) (Release, bool) {
	at := slices.IndexFunc(s.releases, func(r Release) bool { return r.Tag == tag && !r.Draft })
	if at < 0 {
		return Release{}, false
	}
	return s.releases[at], true
}

func (s *Server) blobID(content string) int {
	if !slices.Contains(s.blobs, content) {
		s.blobs = append(s.blobs, content)
	}
	return slices.Index(s.blobs, content)
}

func (s *Server) publicLink(w http.ResponseWriter, r *http.Request) {
	if s.token != "" {
		http.NotFound(w, r)
		return
	}
	s.redirectToFile(w, r)
}

func (s *Server) redirectToFile(w http.ResponseWriter, r *http.Request) {
	release, _ := s.find(r.PathValue("tag"))
	if content, ok := release.Files[r.PathValue("file")]; ok {
		redirect(w, r, strconv.Itoa(s.blobID(content)))
	} else {
		refuse(w, http.StatusNotFound, "Not Found")
	}
}

func redirect(w http.ResponseWriter, r *http.Request, id string) {
	http.Redirect(w, r, fmt.Sprintf("https://%s/%s?signature=%d", StorageHost, id, time.Now().UnixNano()),
		http.StatusFound)
}

func (s *Server) asset(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Accept") != "application/octet-stream" {
		fmt.Fprintf(w, `{"id": %s}`, r.PathValue("id"))
		return
	}
	redirect(w, r, r.PathValue("id"))
}

func (s *Server) blob(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.Atoi(r.PathValue("id"))
	fmt.Fprint(w, s.blobs[id])
}

type releaseJSON struct {
	Tag    string      `json:"tag_name"`
	Draft  bool        `json:"draft"`
	Assets []assetJSON `json:"assets"`
}

type assetJSON struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

func (s *Server) describe(r Release) releaseJSON {
	out := releaseJSON{Tag: r.Tag, Draft: r.Draft, Assets: []assetJSON{}}
	for name, content := range r.Files {
		out.Assets = append(out.Assets, assetJSON{s.blobID(content), name})
	}
	return out
}

func (s *Server) byTag(w http.ResponseWriter, r *http.Request) {
	if release, ok := s.find(r.PathValue("tag")); ok {
		_ = json.NewEncoder(w).Encode(s.describe(release))
	} else {
		refuse(w, http.StatusNotFound, "Not Found")
	}
}

// list pages the releases, newest first.
func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	size, page := min(number(r.URL.Query(), "per_page", 30), 100), number(r.URL.Query(), "page", 1)
	from, to := min((page-1)*size, len(s.releases)), min(page*size, len(s.releases))
	if to < len(s.releases) {
		link := func(page int) string {
			return fmt.Sprintf("<https://%s%s?per_page=%d&page=%d>", r.Host, r.URL.Path, size, page)
		}
		w.Header().Set("Link", fmt.Sprintf(`%s; rel="first", %s; rel="next"`, link(1), link(page+1)))
	}
	out := []releaseJSON{}
	for _, release := range s.releases[from:to] {
		out = append(out, s.describe(release))
	}
	_ = json.NewEncoder(w).Encode(out)
}

func number(query url.Values, key string, fallback int) int {
	if n, err := strconv.Atoi(query.Get(key)); err == nil && n > 0 {
		return n
	}
	return fallback
}
