// Package forge downloads releases from GitHub, GitLab and plain HTTPS servers.
//
// clusterctl has clients for the first two, but they suit a command and not a controller:
// they read without a size limit, keep every file forever in maps that have no
// lock, and ask a Go module proxy for versions.
package forge

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/remote/httpx"
)

// The variables that hold tokens.
const (
	gitHubTokenVariable = "github-token"
	gitLabTokenVariable = "gitlab-access-token"
)

// latest stands in a URL for the version.
const latest = "latest"

type sourceKind int

const (
	onGitHub sourceKind = iota + 1
	onGitLab
	onWebServer
)

// A Source is a place with releases, and the token for it. It is comparable.
type Source struct {
	kind  sourceKind
	host  string
	token string
	// project is "owner/repo" on GitHub. Elsewhere it is the escaped path before the version.
	project string
	// folder is a web server's escaped path after the version.
	folder         string
	defaultVersion string
	file           string
}

// Parse reads the URL of a components file, and takes the token for its host from variables.
func Parse(rawURL string, variables map[string]string) (Source, error) {
	u, err := url.Parse(rawURL)
	switch {
	case err != nil: // its text would repeat any password
		return Source{}, errors.New("the URL is not valid")
	case u.User != nil || u.RawQuery != "":
		return Source{}, errors.New("the URL must have no credentials and no query; put a token in the config Secret")
	case u.Scheme != "https":
		return Source{}, errors.New("the URL must begin with https://")
	}
	segments := strings.Split(strings.TrimPrefix(u.EscapedPath(), "/"), "/")
	switch {
	case u.Host == gitHubHost:
		return parseGitHub(segments, strings.TrimSpace(variables[gitHubTokenVariable]))
	case (strings.HasPrefix(u.Host, "gitlab.") || strings.HasPrefix(u.Host, "gitlab-")) &&
		(segments[0] == "api" || !yamlFile.MatchString(u.Path)):
		return parseGitLab(u.Host, segments, strings.TrimSpace(variables[gitLabTokenVariable]))
	}
	return parseWebServer(u.Host, segments)
}

// Download fetches a release. base stands in for the network, unless it is nil.
func (s Source) Download(ctx context.Context, base http.RoundTripper, wanted release.Wanted) (release.Release, error) {
	transport, err := httpx.New(httpx.Options{Timeout: requestTimeout, Base: base})
	if err != nil {
		return release.Release{}, err
	}
	version := cmp.Or(wanted.Version, s.defaultVersion)
	switch s.kind {
	case onGitHub:
		return gitHub{s, newClient(transport, gitHubAPIHost, s.token)}.download(ctx, version, wanted.Core)
	case onGitLab:
		return download(ctx, gitLab{s, newClient(transport, s.host, s.token)}.file, version, s.file)
	default:
		return webServer{s, newClient(transport, "", "")}.download(ctx, version)
	}
}

type fileFunc func(ctx context.Context, version, name string, limit int64) ([]byte, error)

func download(ctx context.Context, file fileFunc, version, components string) (r release.Release, err error) {
	r.Version = version
	r.Metadata, err = file(ctx, version, release.MetadataFile, release.MaxMetadata)
	if err == nil {
		r.Components, err = file(ctx, version, components, release.MaxComponents)
	}
	return r, err
}

// Credentials returns the token, to be hashed into a key.
func (s Source) Credentials() string { return s.token }
