package glancetest

import (
	"context"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/endpoints"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/projects"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/regions"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/services"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/members"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
)

// The regions of [StartReal].
const (
	RegionOne = "RegionOne"
	RegionTwo = "RegionTwo"
)

// StartReal starts Debian's Keystone, and a Glance without images for each of
// two regions. If they are not installed it skips the test. A start takes
// several seconds, so share one among subtests.
func StartReal(t testing.TB) *Cloud {
	t.Helper()
	skipUnlessInstalled(t)
	names := []string{RegionOne, RegionTwo}
	o := &openStack{keystone: startKeystone(t)}
	o.glance = startGlance(t, o.keystone, names)

	c := newCloud(t, names, false)
	c.backend = o
	o.adminToken = o.login(t, "admin", adminPassword, "admin")
	o.addCatalog(t, c)
	c.ApplicationCredential = o.addUser(t)
	for _, region := range names { // returns once that Glance serves and has reached Keystone
		_, err := images.List(o.imageAPI(region, o.adminToken), nil).AllPages(t.Context())
		must(t, err)
	}
	return c
}

// openStack is the backend of the real servers.
type openStack struct {
	keystone              string
	glance                map[string]string
	adminToken, userToken string
	projectID             string
}

func api(endpoint, token string) *gophercloud.ServiceClient {
	// The first request also waits for the server's start.
	provider := &gophercloud.ProviderClient{TokenID: token, HTTPClient: http.Client{Timeout: 5 * time.Minute}}
	return &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: endpoint}
}

func (o *openStack) identityAPI(token string) *gophercloud.ServiceClient {
	return api(o.keystone+"/v3/", token)
}

func (o *openStack) imageAPI(region, token string) *gophercloud.ServiceClient {
	return api(o.glance[region]+"/v2/", token)
}

func (o *openStack) login(t testing.TB, user, password, project string) string {
	token, err := tokens.Create(t.Context(), o.identityAPI(""), &tokens.AuthOptions{
		Username: user, Password: password, DomainName: Domain,
		Scope: tokens.Scope{ProjectName: project, DomainName: Domain},
	}).ExtractToken()
	must(t, err)
	return token.ID
}

func (o *openStack) addCatalog(t testing.TB, c *Cloud) {
	ctx, admin := t.Context(), o.identityAPI(o.adminToken)
	service, err := services.Create(ctx, admin, services.CreateOpts{Type: "image"}).Extract()
	must(t, err)
	for _, region := range c.Regions {
		must(t, regions.Create(ctx, admin, regions.CreateOpts{ID: region}).Err)
		must(t, endpoints.Create(ctx, admin, endpoints.CreateOpts{
			Name: "glance", ServiceID: service.ID, Region: region,
			Availability: gophercloud.AvailabilityPublic, URL: c.imageURL(region),
		}).Err)
	}
}

// addUser makes a plain member of a project, and returns an application credential of theirs.
func (o *openStack) addUser(t testing.TB) glance.Credentials {
	ctx, admin := t.Context(), o.identityAPI(o.adminToken)
	project, err := projects.Create(ctx, admin, projects.CreateOpts{Name: Project, DomainID: "default"}).Extract()
	must(t, err)
	user, err := users.Create(ctx, admin, users.CreateOpts{Name: Username, Password: Password, DomainID: "default"}).
		Extract()
	must(t, err)
	pages, err := roles.List(admin, roles.ListOpts{Name: "member"}).AllPages(ctx)
	must(t, err)
	found, err := roles.ExtractRoles(pages)
	must(t, err)
	must(t, roles.Assign(ctx, admin, found[0].ID, roles.AssignOpts{UserID: user.ID, ProjectID: project.ID}).Err)

	o.projectID, o.userToken = project.ID, o.login(t, Username, Password, Project)
	credential, err := applicationcredentials.Create(ctx, o.identityAPI(o.userToken), user.ID,
		applicationcredentials.CreateOpts{Name: "settle"}).Extract()
	must(t, err)
	return glance.Credentials{ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: credential.Secret}
}

func proxy(root string) http.Handler {
	target, err := url.Parse(root)
	if err != nil || root == "" {
		return http.NotFoundHandler()
	}
	p := httputil.NewSingleHostReverseProxy(target)
	p.ErrorLog = log.New(io.Discard, "", 0) // clients may leave at any time
	return p
}

func (o *openStack) identity() http.Handler            { return proxy(o.keystone) }
func (o *openStack) images(region string) http.Handler { return proxy(o.glance[region]) }

func (o *openStack) upload(region string, spec Image) (string, error) {
	ctx, admin := context.Background(), o.imageAPI(region, o.adminToken)
	opts := images.CreateOpts{
		Name: spec.Name, Visibility: new(images.ImageVisibility(spec.Visibility)), Hidden: &spec.Hidden,
		DiskFormat: "raw", ContainerFormat: "bare", Properties: map[string]string{},
	}
	maps.Copy(opts.Properties, spec.Properties)
	if spec.Own {
		opts.Properties["owner"] = o.projectID
	}
	var image struct{ ID string } // gophercloud's own type would take the property Created_At for a date
	err := images.Create(ctx, admin, opts).ExtractInto(&image)
	if err != nil {
		return "", err
	}
	if !spec.Queued {
		err = imagedata.Upload(ctx, admin, image.ID, strings.NewReader("disk")).Err
	}
	if err == nil && spec.Member != "" {
		err = members.Create(ctx, admin, image.ID, o.projectID).Err
	}
	if err == nil && spec.Member == "accepted" {
		err = members.Update(ctx, o.imageAPI(region, o.userToken), image.ID, o.projectID,
			members.UpdateOpts{Status: spec.Member}).Err
	}
	return image.ID, err
}

func (o *openStack) deactivate(region, id string) error {
	admin := o.imageAPI(region, o.adminToken)
	response, err := admin.Post(context.Background(), admin.ServiceURL("images", id, "actions", "deactivate"),
		nil, nil, &gophercloud.RequestOpts{OkCodes: []int{http.StatusNoContent}})
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (o *openStack) remove(region, id string) error {
	return images.Delete(context.Background(), o.imageAPI(region, o.adminToken), id).Err
}
