package oci

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle/internal/remote/httpx"
)

const (
	// pageSize is the most that every large registry accepts. Some answer with smaller pages.
	pageSize     = 1000
	maxPageBytes = 16 << 20
	maxListBytes = 32 << 20
	maxPages     = 2000
	maxTags      = 100_000
)

// Tags returns every tag of the repository, sorted, or an error. It never returns part of the list.
func (c *Client) Tags(ctx context.Context) ([]string, error) {
	tags, err := c.tags(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the tags of %s: %w", c.repo, err)
	}
	return tags, nil
}

func (c *Client) tags(ctx context.Context) ([]string, error) {
	tags, visited := map[string]struct{}{}, map[string]bool{}
	size := 0
	for next := c.pageAfter(""); next != nil; {
		if visited[next.String()] {
			return nil, errors.New("the pages lead in a circle")
		}
		visited[next.String()] = true
		if len(visited) > maxPages {
			return nil, fmt.Errorf("there are more than %d pages", maxPages)
		}
		r, err := c.do(ctx, http.MethodGet, next, "application/json", maxPageBytes)
		if err != nil {
			return nil, err
		}
		size += len(r.body)
		if size > maxListBytes {
			return nil, fmt.Errorf("the pages add up to more than %s", httpx.FormatSize(maxListBytes))
		}
		page, err := parseTags(r.body)
		if err != nil {
			return nil, err
		}
		before := len(tags)
		for _, tag := range page {
			tags[tag] = struct{}{}
		}
		if len(tags) > maxTags {
			return nil, fmt.Errorf("there are more than %d tags", maxTags)
		}
		if next, err = c.nextLink(r); err != nil {
			return nil, err
		}
		switch progress := len(tags) > before; {
		case next != nil && len(page) > 0 && !progress:
			return nil, errors.New("the pages lead in a circle")
		case next == nil && len(page) == pageSize && progress:
			// After a full page the link is optional. A registry that ignores paging sends the same page again.
			next = c.pageAfter(page[pageSize-1])
		}
	}
	return slices.Sorted(maps.Keys(tags)), nil
}

func (c *Client) pageAfter(last string) *url.URL {
	query := url.Values{"n": {strconv.Itoa(pageSize)}}
	if last != "" {
		query.Set("last", last)
	}
	u := c.url("/v2/" + c.repo.Name + "/tags/list")
	u.RawQuery = query.Encode()
	return u
}

// parseTags tells an empty list, which may be null, from some other JSON object.
func parseTags(body []byte) ([]string, error) {
	var page struct {
		Tags json.RawMessage `json:"tags"`
	}
	var tags []string
	if json.Unmarshal(body, &page) != nil || json.Unmarshal(page.Tags, &tags) != nil {
		return nil, errors.New("the answer is not a complete list of tags")
	}
	return tags, nil
}

var (
	linkValue = regexp.MustCompile(`<([^>]*)>([^<]*)`)
	linkRel   = regexp.MustCompile(`(?i);\s*rel\s*=\s*("[^"]*"|[^;,\s]*)`)
)

// nextLink returns the next page according to the Link header, or nil. It takes only the link's query: Nexus names a
// scheme, a port and a path that do not serve the list, and credentials must not follow a link elsewhere.
func (c *Client) nextLink(r reply) (*url.URL, error) {
	errMalformed := errors.New("the link to the next page is malformed")
	header := strings.Join(r.header.Values("Link"), ",")
	links := linkValue.FindAllStringSubmatch(header, -1)
	if header != "" && links == nil {
		return nil, errMalformed
	}
	for _, link := range links {
		if rel := linkRel.FindStringSubmatch(link[2]); rel != nil && !strings.Contains(strings.ToLower(rel[1]), "next") {
			continue
		}
		target, err := url.Parse(link[1])
		if err != nil {
			return nil, errMalformed
		}
		next := c.pageAfter("")
		next.RawQuery = target.RawQuery
		return next, nil
	}
	return nil, nil
}
