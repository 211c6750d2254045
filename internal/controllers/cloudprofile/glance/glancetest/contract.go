package glancetest

import (
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
)

const one, two = RegionOne, RegionTwo

// CheckContract tests the client against a cloud without images. The same cases run on the fake and on
// the real servers, which keeps the fake honest. It leaves images whose names are no versions.
func CheckContract(t *testing.T, cloud *Cloud) {
	// Some of these names mean something else in a query, or to a decoder that ignores case.
	custom := map[string]string{
		"os_distro": "gardenlinux", "limit": "x", "Created_At": "today", "empty": "", "ü \"": "<ü>",
	}
	stored := map[string]string{"unasked": "x", "long": strings.Repeat("x", 2000)}
	maps.Copy(stored, custom)
	for _, image := range []Image{
		{Name: "public", Properties: stored},
		{Name: "queued", Queued: true},
		{Name: "hidden", Hidden: true},
		{Name: "community", Visibility: "community"},
		{Name: "own", Visibility: "private", Own: true},
		{Name: "foreign", Visibility: "private"},
		{Name: "accepted", Visibility: "shared", Member: "accepted"},
		{Name: "pending", Visibility: "shared", Member: "pending"},
	} {
		cloud.Upload(t, one, image)
	}
	cloud.Deactivate(t, one, cloud.Upload(t, one, Image{Name: "deactivated"}))
	ids := map[string]string{}
	for _, name := range []string{"c", "a", "d", "b"} {
		ids[name] = cloud.Upload(t, two, Image{Name: name})
	}
	run := func(name string, test func(*testing.T, *glance.Client)) {
		t.Run(name, func(t *testing.T) {
			cloud.ResetCounts()
			defer cloud.SetPageSize(0)
			defer cloud.Fail(two, nil)
			test(t, glance.NewClient())
		})
	}

	run("each visibility shows its active images", func(t *testing.T, client *glance.Client) {
		for visibility, want := range map[string]string{
			"":          "public",
			"public":    "public",
			"community": "community",
			"private":   "own",
			"shared":    "accepted",
			"all":       "accepted community own public",
		} {
			q := cloud.Query(one)
			q.Visibility = visibility
			if got := names(MustList(t, client, q)); got != want {
				t.Errorf("visibility %q shows %q, want %q", visibility, got, want)
			}
		}
	})

	run("an image has the properties that were asked for, as text", func(t *testing.T, client *glance.Client) {
		want := map[string]string{"os_hidden": "false", "min_disk": "0", "disk_format": "raw", "name": "public"}
		maps.Copy(want, custom)
		q := cloud.Query(one)
		if images := MustList(t, client, q); len(images) != 1 || images[0].Properties != nil {
			t.Errorf("got %v, want one image without properties", images)
		}
		q.Properties = glance.NamesOf(append(slices.Collect(maps.Keys(want)), "long", "tags", "absent", "OS_DISTRO")...)
		if images := MustList(t, client, q); len(images) != 1 || !maps.Equal(images[0].Properties, want) {
			t.Errorf("got %v, want one image with %v", images, want)
		}
	})

	run("an application credential sees IDs and dates", func(t *testing.T, client *glance.Client) {
		q := cloud.Query(two)
		q.Credentials = cloud.ApplicationCredential
		images := MustList(t, client, q)
		WantNames(t, images, "a b c d")
		for _, image := range images {
			if image.ID != ids[image.Name] || image.CreatedAt.IsZero() || image.CreatedAt.Location() != time.UTC {
				t.Errorf("got %+v, want ID %s and a date in UTC", image, ids[image.Name])
			}
		}
	})

	run("an idle poll is one request and the same answer", func(t *testing.T, client *glance.Client) {
		first := [][]glance.Image{MustList(t, client, cloud.Query(one)), MustList(t, client, cloud.Query(two))}
		WantCounts(t, cloud, Counts{Logins: 2, Listings: 2, Pages: 2})
		cloud.ResetCounts()
		second := [][]glance.Image{MustList(t, client, cloud.Query(one)), MustList(t, client, cloud.Query(two))}
		WantCounts(t, cloud, Counts{Listings: 2, Pages: 2})
		if !reflect.DeepEqual(first, second) {
			t.Errorf("the polls differ:\n%v\n%v", first, second)
		}
	})

	run("a short page is not the end, nor a full one", func(t *testing.T, client *glance.Client) {
		for size, pages := range map[int]int{3: 2, 2: 3} {
			cloud.SetPageSize(size)
			before := cloud.Counts().Pages
			WantNames(t, MustList(t, client, cloud.Query(two)), "a b c d")
			if got := cloud.Counts().Pages - before; got != pages {
				t.Errorf("pages of %d took %d requests, want %d", size, got, pages)
			}
		}
	})

	run("a wrong secret or region is named", func(t *testing.T, client *glance.Client) {
		q := cloud.Query(one)
		q.Password = "wrong"
		WantError(t, client, q, `as user "gardener" of project "garden": 401 Unauthorized: check the credentials`)
		q.Password = Password + "\n"
		WantError(t, client, q, "line break")
		q.Credentials = cloud.ApplicationCredential
		q.ApplicationCredentialSecret = "wrong"
		WantError(t, client, q, "401 Unauthorized: check the credentials")

		q = cloud.Query(one)
		q.Region = strings.ToLower(one)
		WantError(t, client, q, fmt.Sprintf("no public image endpoint for this region, only for [%q %q]", one, two))
	})

	run("a refused secret is sent once, and a changed one at once", func(t *testing.T, client *glance.Client) {
		password, application := cloud.Query(one), cloud.Query(one)
		application.Credentials = cloud.ApplicationCredential
		for _, right := range []glance.Query{password, application} {
			wrong := right
			wrong.Password, wrong.ApplicationCredentialSecret = "wrong", strings.ToUpper(right.ApplicationCredentialSecret)
			cloud.ResetCounts()
			WantError(t, client, wrong, "until the Secret changes or Settle restarts")
			WantCounts(t, cloud, Counts{Logins: 1})
			WantNames(t, MustList(t, client, right), "public")
		}
	})

	run("a wrong project does not condemn the password", func(t *testing.T, client *glance.Client) {
		q := cloud.Query(one)
		q.ProjectName = "misspelt"
		WantError(t, client, q, "refused the password or the project")
		WantNames(t, MustList(t, client, cloud.Query(one)), "public")
		WantError(t, client, q, "refused the password or the project")
		WantCounts(t, cloud, Counts{Logins: 3, Listings: 1, Pages: 1})
	})

	run("a deleted marker restarts the listing", func(t *testing.T, client *glance.Client) {
		cloud.SetPageSize(2)
		var (
			once    sync.Once
			deleted = make(chan string, 1)
		)
		cloud.Fail(two, AfterFirstPage(func(_ http.ResponseWriter, r *http.Request) bool {
			once.Do(func() {
				cloud.Delete(t, two, r.URL.Query().Get("marker"))
				deleted <- r.URL.Query().Get("marker")
			})
			return false
		}))
		images := MustList(t, client, cloud.Query(two))
		WantCounts(t, cloud, Counts{Logins: 1, Listings: 2, Pages: 4})
		marker := <-deleted
		if len(images) != 3 || slices.ContainsFunc(images, func(i glance.Image) bool { return i.ID == marker }) {
			t.Errorf("got %v, want all but %s", images, marker)
		}
	})
}

// MustList lists images, or fails the test.
func MustList(t *testing.T, client *glance.Client, q glance.Query) []glance.Image {
	t.Helper()
	images, err := client.List(t.Context(), q)
	if err != nil {
		t.Fatalf("listing %v: %v", q, err)
	}
	return images
}

func names(images []glance.Image) string {
	var all []string
	for _, image := range images {
		all = append(all, image.Name)
	}
	return strings.Join(all, " ")
}

// WantNames compares the names of images, joined by spaces.
func WantNames(t *testing.T, images []glance.Image, want string) {
	t.Helper()
	if got := names(images); got != want {
		t.Errorf("got images %q, want %q", got, want)
	}
}

// WantCounts compares the requests that a cloud has had.
func WantCounts(t *testing.T, cloud *Cloud, want Counts) {
	t.Helper()
	if got := cloud.Counts(); got != want {
		t.Errorf("got requests %+v, want %+v", got, want)
	}
}

// WantError tries twice, since the text of an error must not vary.
func WantError(t *testing.T, client *glance.Client, q glance.Query, want string) {
	t.Helper()
	var texts [2]string
	for i := range texts {
		images, err := client.List(t.Context(), q)
		if err == nil || images != nil {
			t.Fatalf("got %v and error %v, want only an error with %q", images, err, want)
		}
		texts[i] = err.Error()
	}
	if !strings.Contains(texts[0], want) || texts[0] != texts[1] || strings.Contains(texts[0], Password) {
		t.Errorf("got errors %q, want the same twice, with %q and no secret", texts, want)
	}
}
