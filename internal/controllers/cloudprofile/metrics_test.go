package cloudprofile_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

// series returns those of the profile, as "gardenlinux 1.0.0 supported: 2" and "gardenlinux 1.0.0 until 2099-01-01".
func (b *bed) series() (all []string) {
	b.t.Helper()
	families, err := metrics.Registry.Gather()
	must(b.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			labels := map[string]string{}
			for _, l := range m.GetLabel() {
				labels[l.GetName()] = l.GetValue()
			}
			version, value := labels["image"]+" "+labels["version"], m.GetGauge().GetValue()
			switch {
			case labels["profile"] != b.name:
			case family.GetName() == "settle_cloud_profile_shoots":
				all = append(all, fmt.Sprintf("%s %s: %v", version, labels["classification"], value))
			case family.GetName() == "settle_cloud_profile_expiration_timestamp_seconds":
				all = append(all, version+" until "+time.Unix(int64(value), 0).UTC().Format(time.DateOnly))
			}
		}
	}
	slices.Sort(all)
	return all
}

// expectSeries waits until these are all the profile's series that begin with a prefix.
func (b *bed) expectSeries(prefix string, want ...string) {
	b.t.Helper()
	eventually(b, "the series", strings.Join(want, "; "), func() string {
		return strings.Join(slices.DeleteFunc(b.series(), func(s string) bool { return !strings.HasPrefix(s, prefix) }), "; ")
	})
}

func isProfileWrite(r settletest.Request) bool { return r.IsWrite() && r.Resource == "cloudprofiles" }

func TestMetricsFollowShootsWhateverFails(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0")
	b.run(b.metalProfile(registry.Repository(repository)), "1.0.0", "2.0.0")
	b.expectSeries("", "gardenlinux 1.0.0 unclassified: 0", "gardenlinux 2.0.0 unclassified: 0",
		"kubernetes 1.33.5 unclassified: 0")
	shoots := 0
	expectCounted := func() {
		t.Helper()
		shoots++
		b.shoot(fmt.Sprint("user", shoots), "cloudProfileName: "+b.name, "1.33.5", "2.0.0")
		b.expectSeries("", "gardenlinux 1.0.0 unclassified: 0",
			fmt.Sprint("gardenlinux 2.0.0 unclassified: ", shoots), fmt.Sprint("kubernetes 1.33.5 unclassified: ", shoots))
	}
	b.Settle(t)
	expectCounted()
	b.ExpectQuiet(t)

	heal := b.Fail(isProfileWrite, http.StatusForbidden)
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { ociSource(m).ExcludeTags = []string{"^1"} })
	b.expect("ApplyFailed", "", "1.0.0", "2.0.0")
	expectCounted()

	b.edit(func(m *v1alpha1.ManagedCloudProfile) { ociSource(m).ExcludeTags = []string{"("} })
	b.expect("InvalidSpec", "excludeTags", "1.0.0", "2.0.0")
	heal()
	expectCounted()

	registry.Fail(ocitest.Fault{Hang: true})
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { ociSource(m).ExcludeTags = nil })
	expectCounted()

	registry.Fail(ocitest.Fault{Status: http.StatusNotFound})
	b.Restart(t)
	b.expect("SourceFailed", "404", "1.0.0", "2.0.0")
	expectCounted()
}

func TestSeriesGoWithWhatTheyDescribe(t *testing.T) {
	t.Parallel()
	b := newStandInBed(t, never) // which admits a Shoot on a version that is not listed
	m := b.metalProfile(startRegistry(t, ocitest.Options{}, "1.0.0").Repository(repository))
	b.withBase(`machineImages: [{name: os, versions: [
		{version: 1.0.0, classification: deprecated, expirationDate: "2020-01-01T00:00:00Z"},
		{version: 2.0.0, classification: deprecated, expirationDate: "2098-01-01T00:00:00Z"},
		{version: 3.0.0, lifecycle: [{classification: preview},
		{classification: expired, startTime: "2099-01-01T00:00:00Z"}]}]}]`)(m)
	b.run(m, "1.0.0")
	dates := []string{"os 1.0.0 until 2020-01-01", "os 2.0.0 until 2098-01-01", "os 3.0.0 until 2099-01-01"}
	b.expectSeries("os", "os 1.0.0 expired: 0", dates[0], "os 2.0.0 deprecated: 0", dates[1], "os 3.0.0 preview: 0",
		dates[2])

	// Unknown is not zero.
	b.Stop(t)
	b.expectSeries("")
	heal := b.Fail(func(r settletest.Request) bool { return r.Resource == "shoots" }, http.StatusForbidden)
	b.Start(t)
	b.expectSeries("", dates...)
	heal()

	b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Spec.CloudProfile.MachineImages = nil })
	shoot := b.shoot("user", "cloudProfileName: "+b.name, "1.33.5", "0.1.0")
	b.expectSeries("", "gardenlinux 0.1.0 unlisted: 1", "gardenlinux 1.0.0 unclassified: 0",
		"kubernetes 1.33.5 unclassified: 1")
	b.delete(shoot)
	rest := []string{"gardenlinux 1.0.0 unclassified: 0", "kubernetes 1.33.5 unclassified: 0"}
	b.expectSeries("", rest...)

	b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Labels["bed"] = "another" })
	b.expectSeries("")
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Labels["bed"] = b.name })
	b.expectSeries("", rest...)
	b.delete(m)
	b.expectSeries("")
}
