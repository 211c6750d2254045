package glancetest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
)

// TokenLifetime is how long a token lasts, in the fake as in Keystone by default.
const TokenLifetime = time.Hour

// NewFake starts a fake cloud with the given regions and no images. Each
// upload gets the next ID, and is one second newer than the last.
func NewFake(t testing.TB, regions ...string) *Cloud { return newFake(t, regions, false) }

// NewFakeTLS is [NewFake] over HTTPS, with a certificate that only [Cloud.CABundle] vouches for.
func NewFakeTLS(t testing.TB, regions ...string) *Cloud { return newFake(t, regions, true) }

func newFake(t testing.TB, regions []string, secure bool) *Cloud {
	c := newCloud(t, regions, secure)
	c.ApplicationCredential = glance.Credentials{
		ApplicationCredentialID: "5c1e0d7a", ApplicationCredentialSecret: "application-secret",
	}
	c.backend = &fake{cloud: c, tokens: map[string]bool{}, stored: map[string][]*fakeImage{}}
	return c
}

type fake struct {
	cloud *Cloud

	mu      sync.Mutex
	tokens  map[string]bool
	stored  map[string][]*fakeImage // by region, oldest first
	uploads int
}

type fakeImage struct {
	ID, Status string
	CreatedAt  time.Time
	spec       Image
}

// view has a field of each type that Glance sends, and the properties beside them.
func (i *fakeImage) view() object {
	view := object{
		"id": i.ID, "name": i.spec.Name, "status": i.Status, "created_at": i.CreatedAt, "os_hidden": i.spec.Hidden,
		"disk_format": "raw", "min_disk": 0, "tags": []string{},
	}
	for name, value := range i.spec.Properties {
		view[name] = value
	}
	return view
}

// object is a JSON object that is only ever written.
type object = map[string]any

func writeJSON(w http.ResponseWriter, code int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func (f *fake) identity() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v3/auth/tokens", f.login)
	return mux
}

func (f *fake) login(w http.ResponseWriter, r *http.Request) {
	user := f.cloud.Query("").Credentials
	unscoped := glance.Credentials{Username: user.Username, UserDomainName: user.UserDomainName, Password: user.Password}
	if !slices.Contains([]glance.Credentials{user, unscoped, f.cloud.ApplicationCredential}, credentialsOf(r)) {
		Status(http.StatusUnauthorized)(w, r)
		return
	}
	token := rand.Text()
	f.mu.Lock()
	f.tokens[token] = true
	f.mu.Unlock()

	var endpoints []object
	for _, region := range f.cloud.Regions {
		endpoints = append(endpoints,
			object{
				"interface": "internal", "region": region, "region_id": region, "url": f.cloud.imageURL(region) + "/internal",
			},
			object{"interface": "public", "region": region, "region_id": region, "url": f.cloud.imageURL(region)})
	}
	w.Header().Set("X-Subject-Token", token)
	writeJSON(w, http.StatusCreated, object{"token": object{
		"expires_at": time.Now().Add(TokenLifetime).UTC(),
		"catalog":    []object{{"type": "image", "name": "glance", "endpoints": endpoints}},
	}})
}

// credentialsOf returns the zero value for a request that is no login.
func credentialsOf(r *http.Request) glance.Credentials {
	type named struct {
		Name, Password string
		Domain         struct{ Name string }
	}
	var body struct {
		Auth struct {
			Identity struct {
				Password    struct{ User named }
				Application struct{ ID, Secret string } `json:"application_credential"`
			}
			Scope struct{ Project named }
		}
	}
	_ = json.NewDecoder(r.Body).Decode(&body)
	user, application, project := body.Auth.Identity.Password.User, body.Auth.Identity.Application, body.Auth.Scope.Project
	return glance.Credentials{
		Username: user.Name, UserDomainName: user.Domain.Name, Password: user.Password,
		ProjectName: project.Name, ProjectDomainName: project.Domain.Name,
		ApplicationCredentialID: application.ID, ApplicationCredentialSecret: application.Secret,
	}
}

func (f *fake) images(region string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v2/images", func(w http.ResponseWriter, r *http.Request) {
		page, code := f.page(region, r.Header.Get("X-Auth-Token"), r.URL.Query())
		writeJSON(w, code, page)
	})
	return mux
}

func (f *fake) page(region, token string, query url.Values) (object, int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.tokens[token] {
		return nil, http.StatusUnauthorized
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "25"))
	if err != nil || limit < 1 {
		return nil, http.StatusBadRequest
	}
	limit = min(limit, 1000)

	remaining := f.stored[region]
	if query.Has("marker") {
		i := f.index(region, query.Get("marker"))
		if i < 0 {
			return nil, http.StatusBadRequest
		}
		remaining = remaining[:i]
	}
	images := []object{}
	for _, image := range slices.Backward(remaining) {
		if image.matches(query) {
			images = append(images, image.view())
		}
		if len(images) == limit { // a full page has a link, even if it is the last
			query.Set("marker", image.ID)
			return object{"images": images, "next": "/v2/images?" + query.Encode()}, http.StatusOK
		}
	}
	return object{"images": images}, http.StatusOK
}

func (i *fakeImage) matches(query url.Values) bool {
	for key := range query {
		if !slices.Contains([]string{"limit", "marker", "status", "visibility"}, key) {
			return false // a filter on a property that no image has
		}
	}
	visibility := i.spec.Visibility
	visible := i.spec.Own || visibility == "public" || visibility == "community" || i.spec.Member == "accepted"
	wanted := query.Get("visibility")
	return visible && !i.spec.Hidden &&
		cmp.Or(query.Get("status"), i.Status) == i.Status &&
		(wanted == visibility || wanted == "all" || wanted == "" && (i.spec.Own || visibility != "community"))
}

func (f *fake) index(region, id string) int {
	return slices.IndexFunc(f.stored[region], func(i *fakeImage) bool { return i.ID == id })
}

func (f *fake) upload(region string, spec Image) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.uploads++
	image := &fakeImage{
		ID:        fmt.Sprintf("00000000-0000-4000-8000-%012d", f.uploads),
		Status:    "active",
		CreatedAt: time.Date(2026, time.January, 1, 0, 0, f.uploads, 0, time.UTC),
		spec:      spec,
	}
	if spec.Queued {
		image.Status = "queued"
	}
	f.stored[region] = append(f.stored[region], image)
	return image.ID, nil
}

var errNoImage = errors.New("no such image")

func (f *fake) deactivate(region, id string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := f.index(region, id)
	if i < 0 {
		return errNoImage
	}
	f.stored[region][i].Status = "deactivated"
	return nil
}

func (f *fake) remove(region, id string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := f.index(region, id)
	if i < 0 {
		return errNoImage
	}
	f.stored[region] = slices.Delete(f.stored[region], i, i+1)
	return nil
}
