package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/settle/settle/internal/controllers/provider/release"
)

const (
	gitHubHost    = "github.com"
	gitHubAPIHost = "api.github.com"
	acceptJSON    = "application/vnd.github+json"

	maxPages     = 100
	maxPageBytes = 32 << 20
)

// ErrGitHubToken means that GitHub refused the token.
var ErrGitHubToken = errors.New("GitHub refuses the " + gitHubTokenVariable + " in the config Secret")

func parseGitHub(segments []string, token string) (Source, error) {
	// A link that was copied from a browser has "download" before or after the tag.
	if at := slices.Index(segments[min(3, len(segments)):], "download"); len(segments) == 6 && at >= 0 {
		segments = slices.Delete(segments, 3+at, 4+at)
	}
	if len(segments) != 5 || segments[2] != "releases" || slices.Contains(segments, "") {
		return Source{}, errors.New("a GitHub URL must be like https://github.com/OWNER/REPO/releases/latest/FILE, " +
			"or have a tag in place of latest")
	}
	return Source{
		kind: onGitHub, host: gitHubHost, token: token, project: segments[0] + "/" + segments[1],
		defaultVersion: unescape(segments[3]), file: unescape(segments[4]),
	}, nil
}

// gitHub reads the assets of releases.
type gitHub struct {
	Source
	client *client
}

type gitHubRelease struct {
	Tag    string `json:"tag_name"`
	Draft  bool   `json:"draft"`
	Assets []struct {
		ID   int64  `json:"id"`
		Name string `json:"name"`
	} `json:"assets"`
}

func (g gitHub) download(ctx context.Context, version, core string) (r release.Release, err error) {
	if version == latest {
		version, err = g.latest(ctx, core)
	}
	if err == nil {
		r, err = download(ctx, g.asset, version, g.file)
	}
	if errors.Is(err, errUnauthorized) && g.token != "" {
		err = ErrGitHubToken
	}
	return r, err
}

func (g gitHub) latest(ctx context.Context, core string) (string, error) {
	tags, err := g.tags(ctx)
	if g.token != "" && (errors.Is(err, errUnauthorized) || errors.Is(err, errForbidden)) {
		public := g
		public.token, public.client = "", g.client.anonymous()
		if found, publicErr := public.tags(ctx); publicErr == nil {
			g, tags, err = public, found, nil
		}
	}
	if err != nil {
		return "", fmt.Errorf("listing releases: %w", err)
	}
	return release.Newest(tags, core, func(tag string) ([]byte, error) {
		metadata, err := g.asset(ctx, tag, release.MetadataFile, release.MaxMetadata)
		if errors.Is(err, errNotFound) {
			err = release.ErrIncomplete
		}
		return metadata, err
	})
}

func (g gitHub) tags(ctx context.Context) ([]string, error) {
	var tags []string
	next := g.api("releases?per_page=100")
	for range maxPages {
		var page []gitHubRelease
		header, err := g.getJSON(ctx, next, &page)
		if err != nil {
			return nil, err
		}
		for _, r := range page {
			if !r.Draft {
				tags = append(tags, r.Tag)
			}
		}
		next, err = nextPage(header)
		if err != nil || next == "" {
			return tags, err
		}
	}
	return nil, fmt.Errorf("there are more than %d pages; set spec.version", maxPages)
}

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="next"`)

func nextPage(header http.Header) (string, error) {
	match := nextLink.FindStringSubmatch(header.Get("Link"))
	if match == nil {
		return "", nil
	}
	if u, err := url.Parse(match[1]); err != nil || u.Scheme != "https" || u.Host != gitHubAPIHost {
		return "", errors.New("the link to the next page leaves " + gitHubAPIHost)
	}
	return match[1], nil
}

func (g gitHub) asset(ctx context.Context, tag, name string, limit int64) (data []byte, err error) {
	// The public link counts against no rate limit, and works with a token that the organisation
	// does not accept. The API reaches private repositories, and says what is missing.
	link := fmt.Sprintf("https://%s/%s/releases/download/%s/%s", gitHubHost, g.project, url.PathEscape(tag),
		url.PathEscape(name))
	data, _, err = g.client.get(ctx, link, acceptBytes, limit)
	if errors.Is(err, errNotFound) || err != nil && g.token != "" {
		data, err = g.assetFromAPI(ctx, tag, name, limit)
	}
	if err != nil {
		return nil, fmt.Errorf("%s of %s: %w", name, tag, err)
	}
	return data, nil
}

func (g gitHub) assetFromAPI(ctx context.Context, tag, name string, limit int64) ([]byte, error) {
	var r gitHubRelease
	if _, err := g.getJSON(ctx, g.api("releases/tags/"+url.PathEscape(tag)), &r); errors.Is(err, errNotFound) {
		return nil, fmt.Errorf("the release was %w; a private repository needs a %s in the config Secret",
			err, gitHubTokenVariable)
	} else if err != nil {
		return nil, err
	}
	for _, asset := range r.Assets {
		if asset.Name == name {
			data, _, err := g.client.get(ctx, g.api(fmt.Sprintf("releases/assets/%d", asset.ID)), acceptBytes, limit)
			return data, err
		}
	}
	return nil, fmt.Errorf("%w among the release's assets", errNotFound)
}

func (g gitHub) api(path string) string {
	return fmt.Sprintf("https://%s/repos/%s/%s", gitHubAPIHost, g.project, path)
}

func (g gitHub) getJSON(ctx context.Context, address string, into any) (http.Header, error) {
	data, header, err := g.client.get(ctx, address, acceptJSON, maxPageBytes)
	if err == nil && json.Unmarshal(data, into) != nil {
		err = errors.New("the answer is not the JSON that GitHub documents")
	}
	return header, err
}
