package forge

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
)

func parseGitLab(host string, segments []string, token string) (Source, error) {
	joined := strings.Join(segments, "/")
	if ok, _ := path.Match("api/v4/projects/*/packages/generic/*/*/*", joined); !ok || slices.Contains(segments, "") {
		return Source{}, errors.New("a GitLab URL must be like " +
			"https://HOST/api/v4/projects/GROUP%2FPROJECT/packages/generic/PACKAGE/VERSION/FILE")
	}
	return Source{
		kind: onGitLab, host: host, token: token, project: strings.Join(segments[:7], "/"),
		defaultVersion: unescape(segments[7]), file: unescape(segments[8]),
	}, nil
}

// gitLab reads a generic package.
type gitLab struct {
	Source
	client *client
}

func (g gitLab) file(ctx context.Context, version, name string, limit int64) ([]byte, error) {
	address := fmt.Sprintf("https://%s/%s/%s/%s", g.host, g.project, url.PathEscape(version), url.PathEscape(name))
	data, _, err := g.client.get(ctx, address, acceptBytes, limit)
	switch {
	case errors.Is(err, errUnauthorized), errors.Is(err, errNotFound) && g.token == "":
		return nil, fmt.Errorf("%s of %s: %w; a private project needs a valid %s in the config Secret",
			name, version, err, gitLabTokenVariable)
	case err != nil:
		return nil, fmt.Errorf("%s of %s: %w", name, version, err)
	}
	return data, nil
}

// unescape decodes a segment of a URL that has been parsed, which cannot fail.
func unescape(segment string) string {
	plain, _ := url.PathUnescape(segment)
	return plain
}
