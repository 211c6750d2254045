package cloudprofile_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance/glancetest"
	"github.com/settle/settle/internal/kube/manifest"
)

// openStackProfile returns the Glance example, pointed at a cloud.
func (b *bed) openStackProfile(cloud *glancetest.Cloud) *v1alpha1.ManagedCloudProfile {
	docs, err := manifest.Read(os.Stdin, "../../../examples/cloud-profiles/glance.yaml")
	must(b.t, err)
	var m v1alpha1.ManagedCloudProfile
	must(b.t, docs[1].Decode(&m))
	m.Name, m.Labels = b.name, map[string]string{"bed": b.name}
	m.Spec.KubernetesUpdate, m.Spec.CloudProfile.Kubernetes.Versions = nil,
		[]gardenv1beta1.ExpirableVersion{{Version: "1.33.5"}}
	source := glanceSource(&m)
	source.AuthURLFormat, source.CABundle, source.PasswordSecret = cloud.AuthURLFormat(), cloud.CABundle(),
		b.setPassword(glancetest.Password)
	return &m
}

func glanceSource(m *v1alpha1.ManagedCloudProfile) *v1alpha1.GlanceSource {
	return m.Spec.MachineImageUpdates[0].Source.Glance
}

// upload puts versions into every region, and returns the last one's IDs in the form of providerConfig.
func upload(t *testing.T, cloud *glancetest.Cloud, versions ...string) (regions string) {
	for _, version := range versions {
		var ids []string
		for _, region := range cloud.Regions {
			ids = append(ids, fmt.Sprintf(`{"name":%q,"id":%q}`,
				region, cloud.Upload(t, region, glancetest.Image{Name: glancetest.Name(version)})))
		}
		regions = `"regions":[` + strings.Join(ids, ",") + "]"
	}
	return regions
}

func listingsOf(cloud *glancetest.Cloud) func() int {
	return func() int { return cloud.Counts().Listings }
}

func (b *bed) oldestDate() time.Time {
	return b.profile().Spec.MachineImages[0].Versions[0].ExpirationDate.Time
}

func TestRealKeystoneAndGlance(t *testing.T) {
	t.Parallel()
	cloud := glancetest.StartReal(t)
	t.Run("the client", func(t *testing.T) { glancetest.CheckContract(t, cloud) })
	t.Run("a profile follows them", func(t *testing.T) { followRealCloud(t, cloud) })
	t.Run("by names and properties", func(t *testing.T) { followNamesAndProperties(t, cloud) })
}

func followRealCloud(t *testing.T, cloud *glancetest.Cloud) {
	b := newBed(t, time.Second)
	newest := upload(t, cloud, "1877.13", "2150.7.0", "2150.8.0", "2150.8.1")
	cloud.Upload(t, glancetest.RegionOne, glancetest.Image{Name: glancetest.Name("2200.0.0"), Queued: true})
	m := b.openStackProfile(cloud)
	glanceSource(m).Regions = []string{glancetest.RegionTwo, glancetest.RegionOne}
	b.run(m, "2150.7.0 deprecated dated", "2150.8.0 deprecated", "2150.8.1 supported")
	if want := `{"version":"2150.8.1",` + newest + "}"; !strings.Contains(b.entries(), want) {
		t.Errorf("providerConfig has %s, want %s among them", b.entries(), want)
	}
	if notice := time.Until(b.oldestDate()); notice < 29*24*time.Hour || notice > 30*24*time.Hour {
		t.Errorf("the oldest version expires in %v", notice)
	}

	b.Settle(t)
	cloud.ResetCounts()
	eventually(b, "two idle polls", true, func() bool { return cloud.Counts().Listings >= 4 })
	if counts := cloud.Counts(); counts.Logins > 0 || counts.Pages != counts.Listings {
		t.Errorf("idle polls cost %+v, want one page each and no login", counts)
	}
	b.ExpectQuiet(t)

	b.edit(func(m *v1alpha1.ManagedCloudProfile) {
		secret := b.setPassword(cloud.ApplicationCredential.ApplicationCredentialSecret)
		*glanceSource(m) = v1alpha1.GlanceSource{
			AuthURLFormat: cloud.AuthURLFormat(), Regions: cloud.Regions, KeepLatest: 2, VersionOffset: 2,
			ApplicationCredential: &v1alpha1.ApplicationCredential{
				ID: cloud.ApplicationCredential.ApplicationCredentialID, Secret: secret,
			},
		}
	})
	b.expectReady("1877.13.0 deprecated dated", "2150.7.0 supported")
	b.expectRest(listingsOf(cloud))
}

func followNamesAndProperties(t *testing.T, cloud *glancetest.Cloud) {
	b := newBed(t, time.Second)
	add := func(name, distro, version, architecture string) string {
		return cloud.Upload(t, glancetest.RegionOne, glancetest.Image{
			Name: name, Visibility: "community",
			Properties: map[string]string{"os_distro": distro, "os_version": version, "architecture": architecture},
		})
	}
	id := add("Garden Linux 1592.8", "gardenlinux", "1592.8", "x86_64")
	add("Garden Linux 1592.8", "gardenlinux", "1592.8", "aarch64")
	add("Garden Linux (latest)", "gardenlinux", "1877.3", "x86_64")
	add("Ubuntu 24.04", "ubuntu", "24.04", "x86_64")
	m := b.openStackProfile(cloud)
	glanceSource(m).Regions, glanceSource(m).Visibility = []string{glancetest.RegionOne}, "community"
	b.create(m)
	b.Start(t)
	b.expect("SourceEmpty", `for names such as "Garden Linux 1592.8", set namePattern`)

	b.edit(func(m *v1alpha1.ManagedCloudProfile) {
		glanceSource(m).NamePattern = `^Garden Linux (?P<version>[0-9.]+)$`
	})
	b.expectReady("1592.8.0 supported")
	if !strings.Contains(b.entries(), id) {
		t.Errorf("providerConfig has %s, want %s", b.entries(), id)
	}
	b.edit(func(m *v1alpha1.ManagedCloudProfile) {
		source := glanceSource(m)
		source.NamePattern, source.VersionProperty = "", "os_version"
		source.Properties = map[string]string{"os_distro": "gardenlinux"}
	})
	b.expectReady("1592.8.0 deprecated dated", "1877.3.0 supported")
	b.expectRest(listingsOf(cloud))
}

func TestAnExpirationDateNeverMoves(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	cloud := glancetest.NewFakeTLS(t, glancetest.RegionOne, glancetest.RegionTwo)
	upload(t, cloud, "1.0.0", "2.0.0", "3.0.0", "4.0.0")
	window := []string{"2.0.0 deprecated dated", "3.0.0 supported", "4.0.0 supported"}
	b.run(b.openStackProfile(cloud), window...)
	date := b.oldestDate()

	// A new date would now be a year off.
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { glanceSource(m).ExpireAfter = "9000h" })
	b.expectReady(window...)
	b.expectRest(listingsOf(cloud))
	b.delete(b.profile())
	b.expectReady(window...)
	if got := b.oldestDate(); !got.Equal(date) {
		t.Errorf("the date moved from %v to %v", date, got)
	}

	b.edit(func(m *v1alpha1.ManagedCloudProfile) { glanceSource(m).VersionOffset = 4 })
	b.expect("OffsetPastEnd", "versionOffset 4 skips all 4 versions", window...)
	b.edit(func(m *v1alpha1.ManagedCloudProfile) {
		glanceSource(m).VersionOffset, glanceSource(m).KeepLatest = 0, -1
	})
	b.expectReady("1.0.0 deprecated dated", "2.0.0 supported", "3.0.0 supported", "4.0.0 supported")
}

func TestAFailingRegionKeepsItsIDs(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	b.options.Capabilities = true
	cloud := glancetest.NewFake(t, glancetest.RegionOne, glancetest.RegionTwo)
	ids := upload(t, cloud, "1.0.0", "2.0.0")
	m := b.openStackProfile(cloud)
	m.Spec.CloudProfile.MachineCapabilities = []v1alpha1.CapabilityDefinition{
		{Name: "architecture", Values: []string{"amd64"}},
	}
	b.run(m, "1.0.0 deprecated dated", "2.0.0 supported")
	want := `{"version":"2.0.0","capabilityFlavors":[{"capabilities":{"architecture":["amd64"]},` + ids + "}]}"

	cloud.Fail(glancetest.RegionTwo, glancetest.Status(http.StatusServiceUnavailable))
	b.expect("SourceFailed", "region RegionTwo", "1.0.0 deprecated dated", "2.0.0 supported")
	b.expectRest(listingsOf(cloud))
	ids = upload(t, cloud, "3.0.0")
	b.expect("SourceFailed", "region RegionTwo", "1.0.0 deprecated dated", "2.0.0 supported", "3.0.0 supported")
	if !strings.Contains(b.entries(), want) || strings.Contains(b.entries(), ids) {
		t.Errorf("providerConfig has %s, want %s among them and the newest in one region", b.entries(), want)
	}

	cloud.Fail(glancetest.RegionTwo, nil)
	b.expectReady("1.0.0 deprecated dated", "2.0.0 supported", "3.0.0 supported")
	if !strings.Contains(b.entries(), ids) {
		t.Errorf("providerConfig has %s, want %s among them", b.entries(), ids)
	}
}

func TestAnIDStaysInTheRegionWhereAShootRunsIt(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	const one, two, three = glancetest.RegionOne, glancetest.RegionTwo, "RegionThree"
	cloud := glancetest.NewFake(t, one, two, three)
	ids := map[string]string{}
	for _, region := range cloud.Regions {
		ids[region] = cloud.Upload(t, region, glancetest.Image{Name: glancetest.Name("2.0.0")})
	}
	upload(t, cloud, "1.0.0", "3.0.0")
	m := b.openStackProfile(cloud)
	glanceSource(m).Regions = cloud.Regions
	window := []string{"1.0.0 deprecated dated", "2.0.0 supported", "3.0.0 supported"}
	b.run(m, window...)
	shoot := b.shoot("user", "cloudProfileName: "+b.name, "1.33.5", "2.0.0")
	b.Settle(t)

	cloud.Delete(t, one, ids[one])
	cloud.Delete(t, two, ids[two])
	const gap = "Release 2.0.0 is missing in region RegionOne, RegionTwo."
	eventually(b, "the note", gap, func() string { return b.managed().Status.Sources[0].Note })
	b.expectReady(window...)
	if entries := b.entries(); !strings.Contains(entries, ids[one]) || strings.Contains(entries, ids[two]) {
		t.Errorf("providerConfig has %s, want %s and not %s", entries, ids[one], ids[two])
	}
	if warnings := b.expectInSync().Warnings; !slices.Contains(warnings, "image gardenlinux: "+gap) {
		t.Errorf("plan warns of %q", warnings)
	}
	b.expectRest(listingsOf(cloud))
	b.delete(shoot)
	eventually(b, "the ID is there", false, func() bool { return strings.Contains(b.entries(), ids[one]) })
}

func TestAUsedVersionThatLeavesTheWindowGetsItsNotice(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	cloud := glancetest.NewFake(t, glancetest.RegionOne, glancetest.RegionTwo)
	upload(t, cloud, "1.0.0")
	m := b.openStackProfile(cloud)
	glanceSource(m).KeepLatest, glanceSource(m).ExpireAfter = 1, "100h"
	b.run(m, "1.0.0 supported")
	b.shoot("user", "cloudProfileName: "+b.name, "1.33.5", "1.0.0")
	upload(t, cloud, "2.0.0")
	b.expectReady("1.0.0 deprecated dated", "2.0.0 supported")
	if notice := time.Until(b.oldestDate()); notice < 99*time.Hour || notice > 100*time.Hour {
		t.Errorf("it expires in %v", notice)
	}
	b.expectRest(listingsOf(cloud))
}

func TestARefusedPasswordIsSentOnceForEachEditOfItsSecret(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	cloud := glancetest.NewFake(t, glancetest.RegionOne)
	upload(t, cloud, "1.0.0")
	m := b.openStackProfile(cloud)
	glanceSource(m).Regions = cloud.Regions
	b.run(m, "1.0.0 supported")
	for range 2 {
		cloud.ResetCounts()
		b.setPassword("too early")
		b.expect("SourceFailed", "Keystone refused the password", "1.0.0 supported")
		b.Settle(t)
		b.ExpectQuietFor(t, 4*quickly)
		if logins := cloud.Counts().Logins; logins != 1 {
			t.Errorf("it was sent %d times", logins)
		}
		b.setPassword(glancetest.Password)
		b.expectReady("1.0.0 supported")
	}
}
