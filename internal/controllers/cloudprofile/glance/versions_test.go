package glance_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
)

func TestVersionsReadsNames(t *testing.T) {
	const amd64 = "gardenlinux-openstack-gardener_prod-amd64-"
	const arm64 = "gardenlinux-openstack-gardener_prod-arm64-"
	for _, tc := range []struct {
		rule, name, prefix string
		excluded           []string
		want               string
	}{
		{rule: "the default prefix is amd64's", name: amd64 + "2150.8.0-40f62d58", want: "2150.8.0"},
		{rule: "another architecture is not mixed in", name: arm64 + "2150.8.0-40f62d58"},
		{rule: "arm64 has its own prefix", name: arm64 + "2150.8.0-40f62d58", prefix: glance.DefaultPrefixARM64,
			want: "2150.8.0"},
		{rule: "two parts are normalised", name: amd64 + "1877.13-40f62d58", want: "1877.13.0"},
		{rule: "so are a v and a leading zero", name: "os-v24.04-abc", prefix: "os-", want: "24.4.0"},
		{rule: "only the last part is the hash", name: amd64 + "2150.8.0-rc1-40f62d58", want: "2150.8.0-rc1"},
		{rule: "a hash is required", name: amd64 + "2150.8.0"},
		{rule: "an empty hash is none", name: amd64 + "2150.8.0-"},
		{rule: "the prefix alone is nothing", name: amd64},
		{rule: "a version must parse", name: amd64 + "today-40f62d58"},
		{rule: "a test upload is skipped", name: amd64 + "test-2150.8.0-40f62d58"},
		{rule: "_usi is skipped anywhere", name: amd64 + "2150.8.0-40f62d58_usi"},
		{rule: "also in the prefix", name: "os_usi-1.0.0-abc", prefix: "os_usi-"},
		{rule: "an excluded suffix is skipped", name: amd64 + "2150.8.0-40f62d58-test", excluded: []string{"-old", "-test"}},
		{rule: "a suffix counts only at the end", name: amd64 + "2150.8.0-40f62d58", excluded: []string{"-40"},
			want: "2150.8.0"},
		{rule: "an empty suffix excludes nothing", name: amd64 + "2150.8.0-40f62d58", excluded: []string{""},
			want: "2150.8.0"},
	} {
		want := map[string]string{}
		if tc.want != "" {
			want[tc.want] = "id"
		}
		got := glance.Filter{
			NamePrefix: tc.prefix, ExcludedSuffixes: tc.excluded,
		}.Versions([]glance.Image{{ID: "id", Name: tc.name}})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.rule, diff)
		}
	}
}

func TestVersionsChoosesAmongDuplicatesInAnyOrder(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	images := []glance.Image{
		{ID: "z", Name: "os-1.2.0-aaa", CreatedAt: early},
		{ID: "newest", Name: "os-1.2-bbb", CreatedAt: late},
		{ID: "b", Name: "os-2.0.0-aaa", CreatedAt: early},
		{ID: "a", Name: "os-2.0.0-bbb", CreatedAt: early},
	}
	for range 2 {
		diff := cmp.Diff(map[string]string{"1.2.0": "newest", "2.0.0": "b"},
			glance.Filter{NamePrefix: "os-"}.Versions(images))
		if diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		slices.Reverse(images)
	}
}

func pattern(t *testing.T, text string) *regexp.Regexp {
	t.Helper()
	compiled, err := glance.CompilePattern(text)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

type values = map[string]string

func TestPatternsAndProperties(t *testing.T) {
	byName := glance.Filter{NamePattern: pattern(t, `^(?:Garden Linux|Ubuntu) (?P<version>\S+)`)}
	byProperty := glance.Filter{VersionProperty: "v", ExcludedSuffixes: []string{"-old"}}
	narrow := glance.Filter{NamePrefix: "os-", Properties: values{"os_distro": "gardenlinux", "beta": ""}}
	for _, tc := range []struct {
		filter     glance.Filter
		name       string
		properties values
		// want is a version, or else the end of the reason for none.
		want string
	}{
		{byName, "Garden Linux 1592.8", nil, "1592.8.0"},
		{byName, "Garden Linux 1592", nil, "1592.0.0"},
		{byName, "Ubuntu 22.04 LTS", nil, "22.4.0"},
		{byName, "Ubuntu 24.04.20260101", nil, "24.4.20260101"},
		{byName, "Garden Linux v2.0-rc.1", nil, "2.0.0-rc.1"},
		{byName, "Garden Linux 1.2.3.4", nil, `gives "1.2.3.4", which is no version`},
		{byName, "Debian 12", nil, `namePattern matches no name; one is "Debian 12"`},
		{byName, "Garden Linux 1.2 _usi", nil, "has _usi in its name, or one of excludedSuffixes"},
		{glance.Filter{NamePattern: pattern(t, `_usi-(?P<version>.*)`)}, "os_usi-1.2", nil, "1.2.0"},
		{glance.Filter{NamePattern: pattern(t, `a(?P<version>.*)|b(?P<version>.*)`)}, "b3.1", nil, "3.1.0"},
		{glance.Filter{NamePattern: pattern(t, `os(?P<version>\d+)?`)}, "os", nil, `gives "", which is no version`},

		{byProperty, "", values{"v": " 1592.8\n"}, "1592.8.0"},
		{byProperty, "Garden Linux 1.0", values{"v": "2.0"}, "2.0.0"},
		{byProperty, glance.DefaultPrefixAMD64 + "1.0.0-abc", nil, "no image has the property v"},
		{byProperty, "os", values{"v": "rolling"}, `image "os" gives "rolling", which is no version`},
		{byProperty, "os-old", values{"v": "1.0"}, "one of excludedSuffixes"},
		{byProperty, "os_usi", values{"v": "1.0"}, "one of excludedSuffixes"},

		{byProperty, "os", values{"v": "1", "architecture": "x86_64"}, "1.0.0"},
		{byProperty, "os", values{"v": "1", "architecture": "unheard-of"}, "1.0.0"},
		{byProperty, "os", values{"v": "1", "architecture": "AArch64"}, "is for AArch64, and architecture is amd64"},
		{byName, "Ubuntu 1", values{"architecture": "s390x"}, "is for s390x, and architecture is amd64"},
		{glance.Filter{VersionProperty: "v", Architecture: "arm64"}, "os", values{"v": "1", "architecture": "aarch64"},
			"1.0.0"},
		{
			glance.Filter{VersionProperty: "v", Properties: values{"architecture": "i686"}},
			"os", values{"v": "1", "architecture": "i686"}, "1.0.0",
		},

		{narrow, "os-1.0-abc", values{"os_distro": "gardenlinux", "beta": "", "architecture": "aarch64"}, "1.0.0"},
		{narrow, "os-1.0-abc", values{"os_distro": "gardenlinux"}, "lacks the property beta"},
		{narrow, "os-1.0-abc", values{"os_distro": "GardenLinux", "beta": ""},
			`"GardenLinux", and properties asks for "gardenlinux"`},
		{narrow, "OS 1.0", nil, `os-<version>-<hash>; for names such as "OS 1.0", set namePattern or versionProperty`},
	} {
		images := []glance.Image{{ID: "id", Name: tc.name, Properties: tc.properties}}
		versions, why := tc.filter.Versions(images), tc.filter.Mismatch(images, "os")
		isVersion := why == "" && maps.Equal(versions, values{tc.want: "id"})
		if isNone := len(versions) == 0 && strings.HasSuffix(why, tc.want); !isVersion && !isNone {
			t.Errorf("%q with %v gives %v and %q, want %s", tc.name, tc.properties, versions, why, tc.want)
		}
	}
}

func TestMismatchShowsTheClosestImageInAnyOrder(t *testing.T) {
	images := []glance.Image{{Name: "Alma 9"}, {Name: "Garden Linux 1.0"}, {Name: "Garden Linux 2.0"}, {Name: "Ubuntu 24"}}
	for range 2 {
		for text, want := range map[string]string{
			`^GL (?P<version>.*)`: `one is "Garden Linux 2.0"`,
			`^Al(?P<version>.*)`:  `image "Alma 9" gives "ma 9"`,
		} {
			got := glance.Filter{NamePattern: pattern(t, text)}.Mismatch(images, "gardenlinux")
			if !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q in it", text, got, want)
			}
		}
		slices.Reverse(images)
	}
}

func TestFiltersThatNeedTheSamePropertiesShareAQuery(t *testing.T) {
	amd := glance.Filter{VersionProperty: "v", Properties: values{"a": "1", "v": "2"}}
	arm := glance.Filter{VersionProperty: "v", Properties: values{"architecture": "aarch64", "a": "2"}}
	if want := glance.NamesOf("v", "architecture", "a"); amd.Needs() != want || arm.Needs() != want {
		t.Errorf("they need %v and %v, want %v", amd.Needs(), arm.Needs(), want)
	}
	if got := (glance.Filter{NamePrefix: "os-"}).Needs(); got != (glance.PropertyNames{}) {
		t.Errorf("a prefix needs %v", got)
	}
}
