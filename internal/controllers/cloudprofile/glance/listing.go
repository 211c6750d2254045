package glance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
)

const (
	// maxRestarts is how often a listing starts again after losing its marker.
	maxRestarts = 3

	// maxFieldBytes is four times Glance's own limit of 255 characters.
	maxFieldBytes = 1024
)

const errMarkerGone = reason("400 Bad Request for a later page, also after starting again: images are being deleted " +
	"during the listing")

// page is read in place of gophercloud's, whose pager stops silently at an
// empty page and takes a reply without images for an empty region.
type page struct {
	Images *[]fields `json:"images"`
	Next   string    `json:"next"`
}

func listImages(ctx context.Context, service *gophercloud.ServiceClient, q Query, lim limits) ([]Image, error) {
	// Glance takes an unknown key for a property filter, and answers with an empty list. Properties are not
	// sent as filters, since it takes some keys, such as limit and tag, as its own.
	filter := url.Values{"status": {"active"}, "visibility": {q.visibility()}, "limit": {"1000"}}
	for restarts := 0; ; restarts++ {
		images, err := readPages(ctx, service, filter, q.Properties.list(), lim)
		if !errors.Is(err, errMarkerGone) || restarts == maxRestarts {
			return images, err
		}
	}
}

func readPages(ctx context.Context, service *gophercloud.ServiceClient, filter url.Values, properties []string,
	lim limits,
) ([]Image, error) {
	target, err := url.Parse(service.ServiceURL("images") + "?" + filter.Encode())
	if err != nil {
		return nil, err
	}
	found := map[string]Image{}
	visited := map[string]bool{}
	for {
		var p page
		response, err := service.Get(ctx, target.String(), &p, nil)
		if response != nil {
			_ = response.Body.Close()
		}
		if len(visited) > 0 && gophercloud.ResponseCodeIs(err, http.StatusBadRequest) {
			return nil, errMarkerGone
		}
		if err != nil {
			return nil, err
		}
		visited[target.RawQuery] = true
		if err := p.addTo(found, properties); err != nil {
			return nil, err
		}
		if len(found) > lim.images {
			return nil, reason(fmt.Sprintf("there are more than %d images: choose a narrower visibility", lim.images))
		}

		// A short page is not the end: Glance caps pages without saying so.
		if p.Next == "" {
			return slices.SortedFunc(maps.Values(found), func(a, b Image) int {
				return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
			}), nil
		}
		if target, err = nextPage(target, p.Next, filter); err != nil {
			return nil, err
		}
		if visited[target.RawQuery] {
			return nil, reason("the links to the next page go round in a circle")
		}
		if len(visited) >= lim.pages {
			return nil, reason(fmt.Sprintf("there are more than %d pages", lim.pages))
		}
	}
}

func (p page) addTo(found map[string]Image, properties []string) error {
	if p.Images == nil {
		return reason("the reply holds no list of images")
	}
	for _, f := range *p.Images {
		var image Image
		var status string
		err := errors.Join(f.decode("id", &image.ID), f.decode("name", &image.Name),
			f.decode("status", &status), f.decode("created_at", &image.CreatedAt))
		if err != nil {
			return err
		}
		if image.ID == "" || status == "" {
			return reason("the reply holds an image without an ID or a status")
		}
		if max(len(image.ID), len(image.Name)) > maxFieldBytes {
			return reason(fmt.Sprintf("the reply holds an image whose ID or name is longer than %d bytes", maxFieldBytes))
		}
		if status == "active" {
			image.CreatedAt, image.Properties = image.CreatedAt.UTC(), f.properties(properties)
			found[image.ID] = image
		}
	}
	return nil
}

// nextPage takes only the query of a link. Its path is relative to Glance's
// own root, and so wrong behind a proxy that adds a prefix.
func nextPage(current *url.URL, link string, filter url.Values) (*url.URL, error) {
	parsed, err := current.Parse(link)
	if err != nil || len(link) > 4*maxFieldBytes {
		return nil, reason("the link to the next page is not a usable URL")
	}
	if !sameHost(current, parsed) {
		return nil, reason("the link to the next page leads to another host")
	}
	query := maps.Clone(filter)
	maps.Copy(query, parsed.Query())
	next := *current
	next.RawQuery = query.Encode()
	return &next, nil
}
