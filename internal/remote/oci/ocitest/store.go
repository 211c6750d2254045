package ocitest

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/settle/settle/internal/remote/oci"
)

// store is go-containerregistry's registry, with a record of the tags for the two listings that it lacks: pages with
// links, and Keppel's.
type store struct {
	registry http.Handler

	mu   sync.Mutex
	tags map[string]map[string]pushedTag // by repository and name
	// lists holds each repository's tags in order, until the next change.
	lists map[string][]pushedTag
	// blocked is keyed by "repository@digest".
	blocked map[string]bool
}

type pushedTag struct {
	Name     string `json:"name"`
	PushedAt int64  `json:"pushed_at"`
	digest   string
}

func newStore() *store {
	return &store{
		registry: registry.New(registry.Logger(log.New(io.Discard, "", 0))),
		tags:     map[string]map[string]pushedTag{},
		lists:    map[string][]pushedTag{},
		blocked:  map[string]bool{},
	}
}

func (s *store) roundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, req)
	return w.Result(), nil
}

func (s *store) ServeHTTP(w http.ResponseWriter, httpReq *http.Request) {
	req := classify(httpReq)
	if req.Kind != Manifest || httpReq.Method != http.MethodPut && httpReq.Method != http.MethodDelete {
		s.registry.ServeHTTP(w, httpReq)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registry.ServeHTTP(w, httpReq)
	delete(s.lists, req.Repository)
	switch digest := w.Header().Get("Docker-Content-Digest"); {
	case httpReq.Method == http.MethodDelete:
		delete(s.tags[req.Repository], req.Reference)
	case digest != "" && oci.ValidTag(req.Reference):
		if s.tags[req.Repository] == nil {
			s.tags[req.Repository] = map[string]pushedTag{}
		}
		s.tags[req.Repository][req.Reference] = pushedTag{req.Reference, time.Now().Unix(), digest}
	}
}

// SetPushTime changes when Keppel says that a tag was pushed. For the zero time it says 0.
func (r *Registry) SetPushTime(repository, tag string, at time.Time) error {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	t, ok := r.store.tags[repository][tag]
	if !ok {
		return fmt.Errorf("there is no tag %s:%s", repository, tag)
	}
	t.PushedAt = max(at.Unix(), 0)
	r.store.tags[repository][tag] = t
	delete(r.store.lists, repository)
	return nil
}

// SetBlocked blocks or frees the manifest that a tag has now, as Harbor's policies do. Its tags stay listed, but GET
// and HEAD answer 412, under any of its names.
func (r *Registry) SetBlocked(repository, tag string, blocked bool) error {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	t, ok := r.store.tags[repository][tag]
	if !ok {
		return fmt.Errorf("there is no tag %s:%s", repository, tag)
	}
	r.store.blocked[repository+"@"+t.digest] = blocked
	return nil
}

func (s *store) isBlocked(req Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.blocked[req.Repository+"@"+cmp.Or(s.tags[req.Repository][req.Reference].digest, req.Reference)]
}

// sorted returns the tags of a repository by name, or answers 404.
func (s *store) sorted(w http.ResponseWriter, repository string) ([]pushedTag, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tags, ok := s.tags[repository]
	if !ok {
		writeError(w, http.StatusNotFound, "NAME_UNKNOWN")
	} else if s.lists[repository] == nil {
		s.lists[repository] = slices.SortedFunc(maps.Values(tags), func(a, b pushedTag) int {
			return cmp.Compare(a.Name, b.Name)
		})
	}
	return s.lists[repository], ok
}

func (s *store) serveTags(w http.ResponseWriter, req Request, opts Options) {
	tags, ok := s.sorted(w, req.Repository)
	if !ok {
		return
	}
	query, pageSize := req.HTTP.URL.Query(), opts.PageSize
	if n, err := strconv.Atoi(query.Get("n")); err == nil && n > 0 {
		pageSize = min(pageSize, n)
	}
	var names []string
	last := query.Get("last")
	for _, tag := range tags {
		if tag.Name > last && len(names) <= pageSize {
			names = append(names, tag.Name)
		}
	}
	if len(names) > pageSize {
		names = names[:pageSize]
		next := url.Values{"n": {strconv.Itoa(pageSize)}, "last": {names[pageSize-1]}}
		link := req.HTTP.URL.Path + "?" + next.Encode()
		if opts.Nexus {
			link = "http://" + req.HTTP.Host + "/repository/proxy" + link
		}
		w.Header().Set("Link", "<"+link+`>; rel="next"`)
	}
	writeJSON(w, http.StatusOK, struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}{req.Repository, names})
}

func (s *store) serveKeppel(w http.ResponseWriter, req Request, pageSize int) {
	tags, ok := s.sorted(w, req.Repository)
	if !ok {
		return
	}
	byDigest, marker := map[string][]pushedTag{}, req.HTTP.URL.Query().Get("marker")
	for _, tag := range tags {
		if tag.digest > marker {
			byDigest[tag.digest] = append(byDigest[tag.digest], tag)
		}
	}
	type manifest struct {
		Digest string      `json:"digest"`
		Tags   []pushedTag `json:"tags"`
	}
	manifests := []manifest{}
	for _, digest := range slices.Sorted(maps.Keys(byDigest))[:min(len(byDigest), pageSize)] {
		manifests = append(manifests, manifest{digest, byDigest[digest]})
	}
	writeJSON(w, http.StatusOK, struct {
		Manifests []manifest `json:"manifests"`
		Truncated bool       `json:"truncated,omitempty"`
	}{manifests, len(byDigest) > pageSize})
}
